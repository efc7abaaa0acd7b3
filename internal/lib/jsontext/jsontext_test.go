package jsontext

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
)

// The fast path tests eight bytes at once, so each character is tried at each place within them.
func TestEveryCharacterComesBackFromEveryPlace(t *testing.T) {
	characters := []rune{'é', '€', '😀'}
	for c := range rune(128) {
		characters = append(characters, c)
	}
	for _, c := range characters {
		for place := range 17 {
			text := strings.Repeat("a", place) + string(c) + "12345678"
			for _, quoted := range [][]byte{AppendString(nil, []byte(text)), AppendJavaString(nil, []byte(text))} {
				var back string
				if err := json.Unmarshal(quoted, &back); err != nil || back != text {
					t.Fatalf("%q becomes %s (%v)", text, quoted, err)
				}
			}
		}
	}
}

func TestEscapesAreJavas(t *testing.T) {
	const text = "<é/😀\n\x1f"
	if got := Quote(text); got != `"<é/\uD83D\uDE00\n\u001F"` {
		t.Errorf("Quote gives %s", got)
	}
	if got := string(AppendString(nil, []byte(text))); got != `"<é/😀\n\u001F"` {
		t.Errorf("AppendString gives %s", got)
	}
}

func TestFloatsAreJavas(t *testing.T) {
	for want, number := range map[string]float64{
		"0.0": 0, "-0.0": math.Copysign(0, -1), "100.0": 100, "0.001": 0.001, "9.99E-4": 0.000999,
		"9999999.0": 9999999, "1.0E7": 1e7, "-1.5E300": -1.5e300,
		`"NaN"`: math.NaN(), `"Infinity"`: math.Inf(1), `"-Infinity"`: math.Inf(-1),
	} {
		if got := string(AppendJavaFloat(nil, number, 64)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := string(AppendJavaFloat(nil, float64(float32(0.1)), 32)); got != "0.1" {
		t.Errorf("a float of 32 bits gives %s", got)
	}
}

func TestSeparateAddsACommaOnlyAfterAValue(t *testing.T) {
	for text, want := range map[string]string{"{": "{", "[": "[", "[1": "[1,", `["{"`: `["{",`} {
		if got := string(Separate([]byte(text))); got != want {
			t.Errorf("%s becomes %s", text, got)
		}
	}
}
