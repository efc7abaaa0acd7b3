package format

import (
	"bytes"
	"time"
)

// This file guards Debezium's forms of time against the values of MySQL that are no day, or no time of day.

const zeroDate = "0000-00-00"

// withLaxDates makes a form refuse a day that does not exist. Under Debezium's dialect, one whose month or day is zero
// becomes null instead, or the epoch if the column is required. In a key that holds only for the zero date itself,
// since the others would all get one key.
func (f forms) withLaxDates(strict form, isRequired bool) form {
	standIn := []byte("null")
	if isRequired {
		standIn, _ = strict.write(nil, strict.placeholder)
	}
	lax := strict
	lax.write = func(dst, text []byte) ([]byte, bool) {
		if len(text) < len(zeroDate) {
			return dst, false
		}
		month, day := time.Month(number(text[5:7])), number(text[8:10])
		if month == 0 || day == 0 {
			return append(dst, standIn...), f.isDebezium()
		}
		const shortestMonth = 28
		if day > shortestMonth && time.Date(number(text[:4]), month, day, 0, 0, 0, 0, time.UTC).Month() != month {
			return dst, false
		}
		return strict.write(dst, text)
	}
	lax.writeKey = func(dst, text []byte) ([]byte, bool) {
		isZero := len(bytes.Trim(text, "0-T:Z")) == 0
		if !isZero && bytes.Contains(text, []byte("-00")) {
			return dst, false
		}
		return lax.write(dst, text)
	}
	return lax
}

// onlyTimesOfDay refuses a time that is negative, or that is 24 hours or more.
func onlyTimesOfDay(write writeScalar) writeScalar {
	return func(dst, text []byte) ([]byte, bool) {
		if bytes.HasPrefix(text, []byte("-")) || clockTime(text) >= 24*time.Hour {
			return dst, false
		}
		return write(dst, text)
	}
}
