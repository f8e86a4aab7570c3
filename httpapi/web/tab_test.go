package web_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/apptest"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the pages in")

var closeChromium = func() {}

// chromium is shared by all tests, and can reach nothing but loopback.
var chromium = sync.OnceValues(func() (context.Context, error) {
	program, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.StartTimeout(2*apptest.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP sark.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ = chromedp.NewContext(ctx)
	closeChromium = func() {
		_ = chromedp.Cancel(ctx)
		stop()
	}
	return ctx, chromedp.Do(ctx)
})

// A tab has cookies of its own. Its test fails if a script throws, or a page breaks its own content policy.
type tab struct {
	t   *testing.T
	ctx context.Context
	url string
}

func newTab(t *testing.T, s *apptest.Sark) tab {
	if _, err := exec.LookPath("chromium"); err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not installed")
	}
	browser, err := chromium()
	require.NoError(t, err)
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(1120, 820)))
	var faults []string
	var listener sync.WaitGroup
	console := chromedp.Console(ctx)
	listener.Go(func() {
		for m, err := range console {
			if err != nil {
				return
			} else if strings.Contains(m.Text, "Content Security Policy") || strings.Contains(m.Text, "Uncaught") || m.Type == chromedp.ConsoleException {
				faults = append(faults, m.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		listener.Wait()
		require.Empty(t, faults)
	})
	return tab{t, ctx, s.URL}
}

// signedInTab goes to a page by way of the sign-in.
func signedInTab(t *testing.T, s *apptest.Sark, path string) tab {
	b := newTab(t, s)
	b.signIn(path)
	return b
}

func (b tab) signIn(path string) {
	b.t.Helper()
	b.open(path)
	b.do(chromedp.SendKeys(chromedp.CSS("#password"), password+"\r"))
	b.until(`location.pathname != "/sign-in" && document.readyState == "complete"`)
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, apptest.Patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func (b tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.url + path))
}

// click finds and clicks in one step, since the stream may replace an element between two.
func (b tab) click(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(e => e?.checkVisibility() && (e.click(), true))(document.querySelector(%q))`, selector))
}

func (b tab) fill(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.readyState == "complete" && (document.getElementById("text").value = %q, true)`, text))
}

// until waits for an expression to be true, across page loads.
func (b tab) until(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(apptest.Patience); ; time.Sleep(25 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!("+expression+")"))
		if holds {
			return
		} else if time.Now().After(deadline) {
			require.FailNow(b.t, "never true: "+expression, "%v\n%s", err, b.texts("body"))
		}
	}
}

func (b tab) sees(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))`, selector, text))
}

func (b tab) eval(expression string) []string {
	b.t.Helper()
	values, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](expression))
	require.NoError(b.t, err)
	return values
}

func (b tab) texts(selector string) []string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent.trim())`, selector))
}

// look checks that the page fits a desk and a phone and names its controls, and saves pictures if asked to.
func (b tab) look(name string) {
	b.t.Helper()
	b.until(`document.readyState == "complete"`)
	require.Empty(b.t, b.eval(`[...document.querySelectorAll("a, button, select, textarea, input:not([type=hidden], [disabled])")]
		.filter(e => !(e.ariaLabel || e.labels?.length || e.matches("a, button") && e.textContent.trim())).map(e => e.outerHTML)`))
	for _, screen := range []struct {
		suffix, scheme string
		width, height  int64
	}{{"-phone", "light", 360, 740}, {"-dark", "dark", 1120, 820}, {"", "light", 1120, 820}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		})
		require.NoError(b.t, err)
		b.do(chromedp.EmulateViewport(screen.width, screen.height, chromedp.EmulateScale(1.5)))
		require.Empty(b.t, b.eval(`[...document.querySelectorAll("html, #scroller")].filter(e => e.scrollWidth > e.clientWidth).map(e => e.id || "html")`),
			"%s%s scrolls sideways", name, screen.suffix)
		b.save(name + screen.suffix)
	}
}

func (b tab) save(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}
