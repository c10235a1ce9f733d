package idfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxRowBytes = 16 << 20

	// The layout is judged from the head of the file.
	headLines = 200
	headBytes = 1 << 20
)

var (
	errNUL        = errors.New("it holds a NUL byte, so this is not plain text; save the file as CSV in UTF-8")
	errRowTooLong = fmt.Errorf("the row is longer than %d MiB; put one id on each line, and close every quote", maxRowBytes>>20)
)

type line struct {
	number int
	text   string
}

// A table's rule, psql's row count in any language, and the fence around text copied from a chat.
var decoration = regexp.MustCompile("^([-+|: ]*(---|-\\+)[-+|: ]*|\\(\\d+ ?[\\pL ]+\\)|```[a-z]*)$")

func (l line) holdsData() bool {
	text := strings.TrimFunc(l.text, func(r rune) bool { return isPadding(r) || r == ',' || r == ';' })
	return text != "" && (strings.IndexByte("-+|(`", text[0]) < 0 || !decoration.MatchString(text))
}

// lines reads a file a line at a time.
type lines struct {
	reader  *bufio.Reader
	scanned int
	afterCR bool
	buffer  []byte
	head    []line // scanned, and still to be read
}

// newLines reads ahead the first lines that hold data.
func newLines(r io.Reader) (*lines, error) {
	l := &lines{reader: bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), 64<<10)}
	for size := 0; len(l.head) < headLines && size < headBytes; {
		next, err := l.scan()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if next.holdsData() {
			l.head = append(l.head, next)
			size += len(next.text)
		}
	}
	return l, nil
}

func (l *lines) next() (line, error) {
	if len(l.head) == 0 {
		return l.scan()
	}
	first := l.head[0]
	l.head = l.head[1:]
	return first, nil
}

// scan ends a line at \n, \r\n, or the lone \r of Excel for Mac.
func (l *lines) scan() (line, error) {
	l.scanned++
	for l.buffer = l.buffer[:0]; len(l.buffer) <= maxRowBytes; {
		b, err := l.reader.ReadByte()
		endsCRLF := l.afterCR && b == '\n'
		l.afterCR = b == '\r'
		switch {
		case endsCRLF:
		case b == '\n' || b == '\r' || err != nil && errors.Is(err, io.EOF) && len(l.buffer) > 0:
			return line{l.scanned, string(l.buffer)}, nil
		case err != nil:
			return line{}, atLine(l.scanned, err)
		case b == 0:
			return line{}, atLine(l.scanned, errNUL)
		default:
			l.buffer = append(l.buffer, b)
		}
	}
	return line{}, atLine(l.scanned, errRowTooLong)
}
