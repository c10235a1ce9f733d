package demo

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

const textWidth = 78

// The styles, as ANSI codes.
const (
	plain = ""
	bold  = "1"
	dim   = "2"
	red   = "31"
	green = "32"
	cyan  = "36"
)

// view prints the story. On a terminal it keeps a panel below the last line,
// so that the story stays in the scrollback.
type view struct {
	out          *os.File
	live, colour bool

	mu    sync.Mutex
	panel []string
}

func newView(out *os.File) *view {
	live := term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb"
	return &view{out: out, live: live, colour: live && os.Getenv("NO_COLOR") == ""}
}

func (v *view) heading(text string) { v.print(bold, "", text) }

func (v *view) say(text string) { v.print(plain, v.wrap("", text)...) }

func (v *view) tell(text string) { v.print(plain, v.wrap("     ", text)...) }

func (v *view) quote(code string) {
	v.print(cyan, strings.Split("       "+strings.ReplaceAll(code, "\n", "\n       "), "\n")...)
}

func (v *view) outcome(scene Scene) {
	if !scene.OK {
		v.print(red, v.wrap("  ✗  ", scene.Outcome)...)
		return
	}
	v.print(green, v.wrap("  ✓  ", scene.Outcome)...)
	v.print(dim, v.wrap("     ", scene.summary())...)
}

func (v *view) width() int {
	if width, _, err := term.GetSize(int(v.out.Fd())); err == nil && width > 0 {
		return width
	}
	return textWidth + 2
}

// wrap breaks text into lines. The first begins with lead, and the others align with it.
func (v *view) wrap(lead, text string) (lines []string) {
	limit, line := min(textWidth+1, v.width()-1), ""
	for _, word := range strings.Fields(text) {
		if line != "" && len([]rune(lead+line+word)) > limit {
			lines = append(lines, lead+strings.TrimSpace(line))
			lead, line = strings.Repeat(" ", len([]rune(lead))), ""
		}
		line += word + " "
	}
	return append(lines, lead+strings.TrimSpace(line))
}

func (v *view) print(style string, lines ...string) {
	text := strings.Join(lines, "\n")
	if v.colour && style != plain {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.redraw(text+"\n", v.panel)
}

// show replaces the panel.
func (v *view) show(panel []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.redraw("", panel)
}

// redraw erases the panel, and writes text and the new panel in its place.
func (v *view) redraw(text string, panel []string) {
	var frame strings.Builder
	if len(v.panel) > 0 {
		fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[J", len(v.panel))
	}
	frame.WriteString(text)
	for _, line := range panel {
		fmt.Fprintf(&frame, "%.*s\n", v.width()-1, line) // a line that wrapped would spoil the count
	}
	v.panel = panel
	_, _ = v.out.WriteString(frame.String()) // a closed pipe ends the process by its signal
}
