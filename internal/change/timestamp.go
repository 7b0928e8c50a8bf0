package change

import (
	"cmp"
	"fmt"
	"time"
)

const (
	wallDigits    = 19
	logicalDigits = 10
)

// Timestamp orders the messages of one feed. Its text form has a fixed width,
// so that it sorts as text.
type Timestamp struct {
	// Wall is nanoseconds since 1970. No two transactions share one.
	Wall int64
	// Logical counts the changes inside a transaction.
	Logical int64
}

// ParseTimestamp reads the form that [Timestamp.String] writes.
func ParseTimestamp[Text string | []byte](text Text) (Timestamp, error) {
	if len(text) == wallDigits+1+logicalDigits && text[wallDigits] == '.' {
		if wall, logical := readDigits(text[:wallDigits]), readDigits(text[wallDigits+1:]); wall >= 0 && logical >= 0 {
			return Timestamp{Wall: wall, Logical: logical}, nil
		}
	}
	return Timestamp{}, fmt.Errorf("%.40q is not a timestamp of 19 digits, a dot and 10 digits", text)
}

// readDigits reads up to 19. The result is negative if one is no digit, or if they pass the range of an int64.
// It is several times as fast as strconv, and a reader of a folder calls it twice for each change.
func readDigits[Text string | []byte](text Text) int64 {
	var n uint64
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return -1
		}
		n = 10*n + uint64(digit)
	}
	return int64(n)
}

// IsZero reports whether t is unset.
func (t Timestamp) IsZero() bool { return t == Timestamp{} }

// Compare returns -1, 0 or +1 as t is before, equal to or after u.
func (t Timestamp) Compare(u Timestamp) int {
	return cmp.Or(cmp.Compare(t.Wall, u.Wall), cmp.Compare(t.Logical, u.Logical))
}

// Time returns the wall time, in UTC.
func (t Timestamp) Time() time.Time { return time.Unix(0, t.Wall).UTC() }

// Append appends the text form to dst.
func (t Timestamp) Append(dst []byte) []byte {
	var text [wallDigits + 1 + logicalDigits]byte
	putDigits(text[:wallDigits], t.Wall)
	text[wallDigits] = '.'
	putDigits(text[wallDigits+1:], t.Logical)
	return append(dst, text[:]...)
}

func putDigits(dst []byte, n int64) {
	rest := uint64(n)
	for i := len(dst) - 1; i >= 0; i-- {
		dst[i] = '0' + byte(rest%10)
		rest /= 10
	}
}

// String returns the wall time in 19 digits, a dot, and the logical count in 10.
func (t Timestamp) String() string { return string(t.Append(nil)) }

// MarshalText implements [encoding.TextMarshaler].
func (t Timestamp) MarshalText() ([]byte, error) { return t.Append(nil), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Timestamp) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTimestamp(text)
	return err
}
