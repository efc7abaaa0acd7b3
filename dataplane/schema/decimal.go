package schema

import (
	"math/big"

	"github.com/tidwall/gjson"
)

// DecimalName names Kafka Connect's decimal. In JSON a value is the base64 of its DecimalBytes, or else a number.
// Connect's JsonConverter reads both.
const DecimalName = ConnectTypes + "Decimal"

// IsDecimalNumber reports whether the datum is a decimal that is written as a number.
func (d Datum) IsDecimalNumber() bool {
	return d.Type.Name == DecimalName && gjson.Parse(d.JSON).Type == gjson.Number
}

// DecimalBytes returns an unscaled decimal as Java's BigInteger.toByteArray has it.
func DecimalBytes(n *big.Int) []byte {
	if n.Sign() >= 0 {
		return n.FillBytes(make([]byte, n.BitLen()/8+1))
	}
	// The two's complement of a negative n is that of ^n, which is not negative, with every bit inverted.
	raw := DecimalBytes(new(big.Int).Not(n))
	for i := range raw {
		raw[i] = ^raw[i]
	}
	return raw
}
