package rows

import (
	"strconv"
	"time"
)

// The server packs a time into one number. From the lowest bit up, these are the widths of its parts. Above them is
// the year times 13, plus the month. A TIME has only its hours above the minute.
const (
	microsecondBits = 24
	secondBits      = 6
	minuteBits      = 6
	hourBits        = 5
	dayBits         = 5
	clockBits       = hourBits + minuteBits + secondBits
)

func lowBits(n uint64, bits int) uint64 { return n & (1<<bits - 1) }

func appendTwoDigits(dst []byte, separator byte, n uint64) []byte {
	return append(dst, separator, '0'+byte(n/10%10), '0'+byte(n%10))
}

func appendDay(dst []byte, year, month, day uint64) []byte {
	dst = appendDigits(dst, year, 4)
	dst = appendTwoDigits(dst, '-', month)
	return appendTwoDigits(dst, '-', day)
}

// appendPackedDay appends the date of a packed time that has no microseconds.
func appendPackedDay(dst []byte, packed uint64) []byte {
	months := packed >> (clockBits + dayBits)
	return appendDay(dst, months/13, months%13, lowBits(packed>>clockBits, dayBits))
}

// appendPackedClock appends packed hours, minutes and seconds.
func appendPackedClock(dst []byte, packed uint64) []byte {
	hours, digits := packed>>(minuteBits+secondBits), 2
	if hours >= 100 {
		digits = 3
	}
	dst = appendDigits(dst, hours, digits)
	dst = appendTwoDigits(dst, ':', lowBits(packed>>secondBits, minuteBits))
	return appendTwoDigits(dst, ':', lowBits(packed, secondBits))
}

// appendFraction leaves out the zeros at the end, and the point if nothing else is left.
func appendFraction(dst []byte, microseconds uint64) []byte {
	if microseconds == 0 {
		return dst
	}
	digits := 6
	for ; microseconds%10 == 0 && digits > 1; microseconds /= 10 {
		digits--
	}
	return appendDigits(append(dst, '.'), microseconds, digits)
}

// fractionSize returns how many bytes hold a fraction of that many digits, and how many microseconds it counts in.
func fractionSize(digits int) (size int, unit uint64) {
	size = (digits + 1) / 2
	return size, powersOfTen[6-2*size]
}

func readMicroseconds(in *cursor, digits int) uint64 {
	size, unit := fractionSize(digits)
	return in.bigEndian(size) * unit
}

func appendYear(dst []byte, in *cursor) []byte {
	year := in.littleEndian(1)
	if year != 0 {
		year += 1900
	}
	return strconv.AppendUint(dst, year, 10)
}

func appendDate(dst []byte, in *cursor) []byte {
	const monthBits = 4
	n := in.littleEndian(3)
	return appendDay(dst, n>>(monthBits+dayBits), lowBits(n>>dayBits, monthBits), lowBits(n, dayBits))
}

func appendDateTime(dst []byte, in *cursor, digits int) []byte {
	const size = 5
	packed := lowBits(in.bigEndian(size), 8*size-1) // The first bit is a sign that is always set.
	dst = appendPackedDay(dst, packed)
	dst = appendPackedClock(append(dst, 'T'), lowBits(packed, clockBits))
	return appendFraction(dst, readMicroseconds(in, digits))
}

// appendTime reads the clock and its fraction as one signed number, which is stored with half its range added.
func appendTime(dst []byte, in *cursor, digits int) []byte {
	const clockBytes = 3
	fractionBytes, unit := fractionSize(digits)
	size := clockBytes + fractionBytes
	n := int64(in.bigEndian(size)) - 1<<(8*size-1)
	if n < 0 {
		dst = append(dst, '-')
		n = -n
	}
	dst = appendPackedClock(dst, uint64(n)>>(8*fractionBytes))
	return appendFraction(dst, lowBits(uint64(n), 8*fractionBytes)*unit)
}

func appendTimestamp(dst []byte, in *cursor, digits int) []byte {
	seconds := in.bigEndian(4)
	microseconds := readMicroseconds(in, digits)
	if seconds == 0 && microseconds == 0 {
		return append(dst, "0000-00-00T00:00:00Z"...)
	}
	year, month, day := time.Unix(int64(seconds), 0).UTC().Date()
	dst = appendDay(dst, uint64(year), uint64(month), uint64(day))
	dst = appendTwoDigits(dst, 'T', seconds/3600%24)
	dst = appendTwoDigits(dst, ':', seconds/60%60)
	dst = appendTwoDigits(dst, ':', seconds%60)
	return append(appendFraction(dst, microseconds), 'Z')
}
