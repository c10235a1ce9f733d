//go:build deploy

package deploy

import (
	"image/color"
	"image/png"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// browse returns the page as Chromium parsed it, and what it wrote to the console.
func browse(t *testing.T, address string, flags ...string) (dom string, console []string) {
	t.Helper()
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--enable-logging=stderr", "--user-data-dir="+t.TempDir(), "--dump-dom")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // it will not start as root otherwise
	}
	dom, log := run(t, "chromium", append(flags, address)...)
	return dom, regexp.MustCompile(`:CONSOLE.*`).FindAllString(log, -1)
}

func TestThePageInChromium(t *testing.T) {
	t.Parallel()
	const name = `<img src=x onerror=alert(1)> & "茶" #1`
	r := rig.New(t)
	r.Shops(50, 2*time.Second)
	r.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl) VALUES ($1, 'odd', 'SELECT "<script>"', '1 hour')`, name)
	daemon := r.Daemon("<b>replica</b>")
	r.Await("something to plot", func() bool {
		_, page := daemon.Get("/")
		return strings.Contains(page, "1 broken") && strings.Contains(page, `class="rate" d="M`)
	})

	screenshot := filepath.Join(t.TempDir(), "page.png")
	dom, console := browse(t, daemon.URL(), "--screenshot="+screenshot, "--window-size=1280,600")
	require.Empty(t, console, "the page's own policy blocks none of it")
	require.Contains(t, dom, `&lt;img src=x onerror=alert(1)&gt; &amp; "茶" #1</a>`)
	require.Contains(t, dom, "on &lt;b&gt;replica&lt;/b&gt;")
	require.NotRegexp(t, `<(img|script|b)\b`, dom)

	file, err := os.Open(screenshot)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	picture, err := png.Decode(file)
	require.NoError(t, err)
	drawn := map[color.Color]bool{}
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			drawn[color.RGBAModel.Convert(picture.At(x, y))] = true
		}
	}
	require.True(t, drawn[color.RGBA{0x6e, 0xa2, 0xee, 0xff}], "a bar of the rate, in page.css's colour")
	require.True(t, drawn[color.RGBA{0x9f, 0xd8, 0xb6, 0xff}], "a bar of fresh keys")

	link := regexp.MustCompile(`href="(\?list=[^"]+)"`).FindStringSubmatch(dom)[1]
	address, err := url.Parse(link)
	require.NoError(t, err)
	require.Equal(t, name, address.Query().Get("list"))
	dom, _ = browse(t, daemon.URL()+"/"+link)
	require.Contains(t, dom, "1 broken")
	require.NotContains(t, dom, "shops")
	require.NotRegexp(t, `<(img|script|b)\b`, dom)

	_, console = browse(t, "data:text/html,<meta http-equiv=Content-Security-Policy content=\"style-src 'none'\"><style>p{}</style>")
	require.NotEmpty(t, console, "a blocked asset would have been noticed")
}
