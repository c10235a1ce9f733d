package idfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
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

// lines feeds a csv.Reader no more than a line at a time, each ending in \n.
// So the line that the csv.Reader is on is always known.
type lines struct {
	scanner *bufio.Scanner
	scanned int
	peeked  []line

	number   int    // of the current line
	current  []byte // with its \n
	unread   []byte // the rest of current
	rowBytes int    // read since the caller last set it to 0
	rowStart int    // the first line with any of those bytes
}

func newLines(r io.Reader) *lines {
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, 64<<10), maxRowBytes)
	scanner.Split(newLineSplitter())
	return &lines{scanner: scanner}
}

// newLineSplitter ends lines at \n, \r\n, or the lone \r of Excel for Mac.
func newLineSplitter() bufio.SplitFunc {
	searched := 0 // of a line that is not complete yet
	return func(data []byte, atEOF bool) (int, []byte, error) {
		for ; searched < len(data); searched++ {
			end, next := searched, searched+1
			switch data[end] {
			case 0:
				return 0, nil, errNUL
			case '\r':
				if next == len(data) && !atEOF {
					return 0, nil, nil
				}
				if next < len(data) && data[next] == '\n' {
					next++
				}
				fallthrough
			case '\n':
				searched = 0
				return next, data[:end], nil
			}
		}
		if atEOF && len(data) > 0 {
			searched = 0
			return len(data), data, nil
		}
		return 0, nil, nil
	}
}

func (l *lines) scan() ([]byte, error) {
	if l.scanner.Scan() {
		l.scanned++
		return l.scanner.Bytes(), nil
	}
	err := l.scanner.Err()
	switch {
	case err == nil:
		return nil, io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		err = errRowTooLong
	}
	return nil, atLine(l.scanned+1, err)
}

// peek returns the first lines that hold anything, and leaves them to be read.
func (l *lines) peek() ([]line, error) {
	for size := 0; len(l.peeked) < headLines && size < headBytes; {
		text, err := l.scan()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if content := strings.TrimFunc(string(text), isFiller); content != "" && !isDecoration(content) {
			l.peeked = append(l.peeked, line{number: l.scanned, text: string(text)})
			size += len(text)
		}
	}
	return l.peeked, nil
}

func isFiller(r rune) bool { return isPadding(r) || r == ',' || r == ';' }

// skipTo drops the peeked lines above the given one.
func (l *lines) skipTo(number int) {
	for l.peeked[0].number < number {
		l.peeked = l.peeked[1:]
	}
}

func (l *lines) Read(p []byte) (int, error) {
	if len(l.unread) == 0 {
		if err := l.advance(); err != nil {
			return 0, err
		}
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}

func (l *lines) advance() error {
	if len(l.peeked) > 0 {
		l.number, l.current = l.peeked[0].number, append(l.current[:0], l.peeked[0].text...)
		l.peeked = l.peeked[1:]
	} else {
		text, err := l.scan()
		if err != nil {
			return err
		}
		l.number, l.current = l.scanned, append(l.current[:0], text...)
	}
	if l.rowBytes == 0 {
		l.rowStart = l.number
	}
	if l.rowBytes += len(l.current); l.rowBytes > maxRowBytes {
		return atLine(l.rowStart, errRowTooLong)
	}
	l.current = append(l.current, '\n')
	l.unread = l.current
	return nil
}
