package idfile

import (
	"encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/preheatd/preheatd/hotkeys"
)

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func all(file File) []string { return file.IDs.Range(0, file.IDs.Len()) }

func TestEveryWayToSaveAFileGivesTheSameIDs(t *testing.T) {
	for name, file := range map[string]string{
		"list":                   "007\n12\n3\n",
		"no final newline":       "007\n12\n3",
		"repeats":                "007\n12\n007\n3\n12\n",
		"CRLF":                   "007\r\n12\r\n3\r\n",
		"CR":                     "id,name\r007,a\r12,b\r3,c\r",
		"BOM":                    "\ufeff\"id\"\n007\n12\n3\n",
		"UTF-16 LE":              utf16(unicode.LittleEndian, "name\tID\r\né\t007\r\nb\t12\r\n\t3\r\n"),
		"UTF-16 BE":              utf16(unicode.BigEndian, "007\n12\n3\n"),
		"Windows-1252 elsewhere": "name,id\ncaf\xe9,007\nb,12\nc,3\n",
		"blank rows":             "\n \n;;\nid;name\n007;a\n;\n\n12;b\n\"\";\"\"\n3;c\n\n",
		"stray spaces":           " Id , name\n 007\u00a0,a\n\"12\" , \"b\"\n\u200b3\t,c\n",
		"spaces before quotes":   "name\tid\na\t \"007\"\nb\t12\nc\t3\n",
		"trailing delimiters":    "007;\n12;\n3\n",
		"stray tabs":             "007\n\t12\n3\t\n",
		"empty first column":     ",007\n,12\n,3\n",
		"quotes":                 "name,id\n\"a, \"\"b\"\"\n\nc\",007\n12\" pizza,12\nc,\"3\"\n",
		"commas in a TSV":        "name, full\tid\na, b\t007\nc;d\t12\ne\t3\n",
		"decimal commas":         "price;id\n1,5;007\n2,5;12\n3;3\n",
		"title":                  "Hot shops, \"final\n\nname;id\na;007\nb;12\nc;3\n",
		"title over one column":  "Shops\nID\n007\n12\n3\n",
		"separator hint":         "sep=;\nid;name\n007;a\n12;b\n3;c\n",
		"text formulas":          "id,name\n=\"007\",a\n\"=\"\"12\"\"\",b\n3,c\n",
		"joined tables":          "id,name\n007,a\n\ufeffid,name\n12,b\n3,c\n",
		"joined lists":           "id\n007\nid\n12\n3\n",
		"psql":                   " id  | name\n-----+-----\n 007 | a\n  12 | b\n   3 | c\n(3 rows)\n",
		"psql in Chinese":        " id\n-----\n 007\n  12\n   3\n(3 行记录)\n",
		"DBeaver":                "id |\n---+\n007|\n 12|\n  3|\n",
		"DBeaver's rows":         "007|\n12|\n3|\n",
		"Markdown":               "| id | name |\n|:---|---:|\n| 007 | a |\n| 12 | b |\n| 3 | c |\n",
		"fenced":                 "```text\n007\n12\n3\n```\n",
	} {
		t.Run(name, func(t *testing.T) {
			for _, r := range []io.Reader{strings.NewReader(file), iotest.OneByteReader(strings.NewReader(file))} {
				ids, err := Read(r, "")
				require.NoError(t, err)
				require.Equal(t, []string{"007", "12", "3"}, all(ids))
			}
		})
	}
}

func TestIDsKeepTheirSpelling(t *testing.T) {
	for _, want := range [][]string{
		{"7", "007", "-7"},
		{"12e45678", "1234E567", "deadbeef"},
		{"12:34", "12:35"},
		{"apple", "sku-1", "sku-2"},
		{"a", "--", "-"},
		{"6f1c2a9e-0b1d-4c55-9a11-aabbccddeeff"},
		{"zoë", "上海", "New York"},
		{"auth0|42", "auth0|43"},
		{"1.0", "1.1", "1.234"},
		{"10.100.200.123"},
		{"1234567890123456789", "1234567890123450000", "2234567890123450000"},
		{"1", "not-a-number", "3"},
		{strings.Repeat("x", hotkeys.MaxIDBytes)},
	} {
		for _, header := range []string{"", "id\n"} {
			ids, err := Read(strings.NewReader(header+strings.Join(want, "\n")), "")
			require.NoError(t, err)
			require.Equal(t, want, all(ids))
		}
	}
}

func TestHeaders(t *testing.T) {
	for _, c := range []struct {
		file, column string
		want         []string
	}{
		{"id,Shop ID\n1,2\n", "shop id", []string{"2"}},
		{"sku\nabc\n", "SKU", []string{"abc"}},
		{"id,ID\n1,2\n", "ID", []string{"2"}},
		{"id\nde\nid\nfr\n", "", []string{"de", "id", "fr"}},
		{"id,language\n1,id\n", "", []string{"1"}},
		{"Hot users\nid\nalice\n", "", []string{"alice"}},
		{"id\n\"a,b\"\n", "", []string{"a,b"}},
	} {
		ids, err := Read(strings.NewReader(c.file), c.column)
		require.NoError(t, err, c.file)
		require.Equal(t, c.want, all(ids), c.file)
	}
}

func TestRefusalsNameTheLineAndTheCause(t *testing.T) {
	for _, c := range []struct{ file, column, want string }{
		{"", "", "no ids"},
		{"id,name\n\n", "", "no ids"},
		{"\nshop,name\n1,a\n", "", "line 2: .*several columns.*--column"},
		{"1,2,3\n", "", "line 1: .*one id on each line"},
		{"1\n2\n3;4\n", "", "line 3: .*several columns"},
		{"1,\n,2\n", "", "line 2: .*several columns"},
		{"id,name\n1,a\n", "sku", `line 1: no column is named "sku"`},
		{"\xc9\xcc\xc6\xb7ID,name\n1,a\n", "商品ID", "not in UTF-8.*GBK"},
		{"id,name,ID\n1,a,2\n", "", "line 1: 2 columns are named"},
		{"de\nid\nfr\n", "", "line 2: .*value among the rows"},
		{"1,en\n2,id\n3,fr\n", "", "line 2: .*value among the rows"},
		{"name,id\nSmith, J,1\n", "", "line 2: .*more cells than the header"},
		{"name,id\n\"a\nb\",1\nc,\n", "", `line 4: .*nothing under "id"`},
		{"id,name\n1,\"a\n2,b\n3,c\n", "", "line 2: a quote is not closed"},
		{"1\n\"2", "", "line 2: a quote is not closed"},
		{"1.23457E+18\n1\n2\n3\n", "", "line 1: .*rounded.*as text"},
		{"1\n1,23457E+18\n", "", "line 2: .*rounded"},
		{"id\n1,23457E+18\n", "", "line 2: .*rounded"},
		{"id;name\n1,23457E+18;a\n", "", "line 2: .*rounded"},
		{"id\nabc\n1E+18\n", "", "line 3: .*rounded"},
		{"1\n2\x00\n", "", "line 2: .*NUL"},
		{"id\ncaf\xe9\n", "", "line 2: .*not valid UTF-8"},
		{"id\n\"a\nb\"\n", "", "line 2: .*control character"},
		{"1\n" + strings.Repeat("9", hotkeys.MaxIDBytes+1), "", "line 2: .*longer than 512 bytes"},
	} {
		ids, err := Read(strings.NewReader(c.file), c.column)
		require.Error(t, err, "%q", c.file)
		require.Regexp(t, c.want, err.Error(), "%q", c.file)
		require.Nil(t, ids.IDs)
	}
}

func TestSplitTakesEveryLine(t *testing.T) {
	ids, err := Split("007, 12\r\n\n\"a,b\",,12\n3")
	require.NoError(t, err)
	require.Equal(t, []string{"007", "12", "a,b", "3"}, all(File{IDs: ids}))

	_, err = Split("1\n\"2")
	require.ErrorIs(t, err, csv.ErrQuote)
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	_, err := read(endless("1\n"), "", 1000)
	require.ErrorContains(t, err, "line 1001: the file holds more than 1000 ids")

	long := strings.Repeat("x", 4000)
	_, err = Read(endless(long), "")
	require.ErrorIs(t, err, errRowTooLong)

	_, err = Read(io.MultiReader(strings.NewReader("id\n\""), endless(long+"\n")), "")
	require.ErrorContains(t, err, "line 2: the row is longer")
}

func TestAFailedReadGivesNoIDs(t *testing.T) {
	broken := io.MultiReader(strings.NewReader(strings.Repeat("1\n", 2*headLines)), iotest.ErrReader(io.ErrUnexpectedEOF))
	ids, err := Read(broken, "")
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	require.Nil(t, ids.IDs)
}

func TestAnyWellFormedTableIsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", " ", ",", ";", "\t", "|", `"`, "\n", "7"}
	for range 200 {
		var file strings.Builder
		writer := csv.NewWriter(&file)
		writer.Comma, writer.UseCRLF = rune("\t;,"[random.IntN(3)]), random.IntN(2) == 0
		column := random.IntN(3)
		row := []string{"name", "city", "note"}
		row[column] = "id"
		require.NoError(t, writer.Write(row))

		var want []string
		for i := range 1 + random.IntN(headLines) {
			for cell := range row {
				row[cell] = ""
				for range random.IntN(5) {
					row[cell] += pieces[random.IntN(len(pieces))]
				}
			}
			row[column] = fmt.Sprintf("%04d", i)
			want = append(want, row[column])
			require.NoError(t, writer.Write(row))
		}
		writer.Flush()

		ids, err := Read(strings.NewReader(file.String()), "")
		require.NoError(t, err, file.String())
		require.Equal(t, want, all(ids))
	}
}

func FuzzRead(f *testing.F) {
	f.Add("Title\nname;id\n\"a\";1\n", "")
	f.Add(",1\n,=\"2\"\r", "")
	f.Add("a\tb\n1\t2\n", "b")
	f.Fuzz(func(t *testing.T, file, column string) {
		ids, err := Read(strings.NewReader(file), column)
		if err != nil {
			return
		}
		require.Positive(t, ids.IDs.Len())
		for _, id := range all(ids) {
			require.NotEmpty(t, id)
			require.NoError(t, checkID(id))
		}
	})
}

func BenchmarkReadAMillionIDs(b *testing.B) {
	var file strings.Builder
	for i := range 1_000_000 {
		fmt.Fprintln(&file, i)
	}
	for b.Loop() {
		_, err := Read(strings.NewReader(file.String()), "")
		require.NoError(b, err)
	}
}
