package sources

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/charset"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// checkCharsets compares each code of each character set with the server's own conversion of it.
// Of the encodings of Unicode it tries only the edges.
func checkCharsets(t *testing.T, source *harness.MySQL) {
	session := source.For(t).Connect()
	var numbers []string
	for n := range 256 {
		numbers = append(numbers, fmt.Sprintf("(%d)", n))
	}
	session.Exec("SET sql_mode = ''", "CREATE TABLE bytes (n INT)", "INSERT INTO bytes VALUES "+strings.Join(numbers, ","))
	codesOfLength := []string{
		"SELECT CHAR(n) AS code FROM bytes",
		"SELECT CHAR(a.n, b.n) FROM bytes a, bytes b WHERE a.n >= 128 AND b.n >= 63",
		"SELECT CHAR(143, a.n, b.n) FROM bytes a, bytes b WHERE a.n >= 160 AND b.n >= 160",
	}
	for _, name := range charset.Names() {
		set := charset.Named(name)
		maxBytes := session.Value("SELECT maxlen FROM information_schema.character_sets WHERE character_set_name = ?", name)
		if maxBytes != fmt.Sprint(set.MaxBytes) {
			t.Errorf("%s has characters of %s bytes, not %d", name, maxBytes, set.MaxBytes)
		}
		codes := strings.Join(codesOfLength[:min(set.MaxBytes, 3)], " UNION ALL ")
		switch {
		case set == charset.Binary:
			continue
		case strings.HasPrefix(name, "utf") || name == "ucs2":
			const edges = "a\u0080\ud7ff\ue000\uffff\U00010000\U0010ffff"
			codes = fmt.Sprintf("SELECT CAST(CONVERT(_utf8mb4 X'%x' USING %s) AS BINARY) AS code", edges, name)
		}
		checkCodes(t, set, session.Query(fmt.Sprintf(`SELECT code, CAST(CONVERT(code USING %s) AS BINARY) = code,
			CONVERT(CONVERT(code USING %[1]s) USING utf8mb4) FROM (%s) codes`, name, codes)))
	}
}

// checkCodes takes rows of a code, of whether the server accepts it, and of what it converts it to.
func checkCodes(t *testing.T, set *charset.Charset, rows [][]string) {
	for _, row := range rows {
		code, want := row[0], row[2]
		isReplaced := strings.Count(want, "?") > strings.Count(code, "?") || strings.ContainsRune(want, utf8.RuneError)
		if row[1] != "1" || want == "" || isReplaced {
			want = unfitText
		}
		got, isValid := set.ToUTF8([]byte(code), new([]byte))
		if !isValid {
			got = []byte(unfitText)
		}
		if string(got) != want {
			t.Errorf("%s: %x is %+q, want %+q", set.Name, code, got, want)
			return
		}
	}
}
