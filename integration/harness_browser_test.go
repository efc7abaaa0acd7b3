package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/web"
)

var axeCore = sync.OnceValues(func() ([]byte, error) {
	dir, err := localstack.FindTool(context.Background(), os.Stderr, "axe-core=4.14.1", "npm pack axe-core@4.14.1 && tar xzf axe-core-*.tgz")
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, "package", "axe.min.js"))
})

// browser is a person at the console, in headless Chromium. A script's error, or a breach of the content security policy, fails the test.
type browser struct {
	tb   testing.TB
	ctx  context.Context
	site *site
}

func (s *site) newBrowser() *browser {
	s.tb.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.StartTimeout(patience), chromedp.WSURLReadTimeout(patience))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	s.tb.Cleanup(func() {
		closeTab()
		stopBrowser()
		listening.Wait()
	})
	check(s.tb, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Type == chromedp.ConsoleError && message.Source != "network") {
				s.tb.Errorf("%s: %s", message.URL, message)
			}
		}
	})
	return &browser{s.tb, ctx, s}
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.tb.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	check(b.tb, chromedp.Do(ctx, actions...))
}

// evaluate tries a script until it throws nothing, which outlasts a change of page.
func evaluate[T any](b *browser, format string, args ...any) (value T) {
	b.tb.Helper()
	eventually(b.tb, func() (err error) {
		ctx, cancel := context.WithTimeout(b.ctx, patience)
		defer cancel()
		value, err = chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
		return err
	})
	return value
}

func (b *browser) open(path string) {
	b.tb.Helper()
	b.do(chromedp.Navigate(b.site.url + web.Root + path))
}

func (b *browser) signIn(key string) {
	b.tb.Helper()
	b.do(chromedp.Navigate(web.SignInLink(b.site.url, key)))
	b.see("Key:")
}

// see waits until the page shows all of texts.
func (b *browser) see(texts ...string) {
	b.tb.Helper()
	eventually(b.tb, func() error {
		shown := evaluate[string](b, `document.body.innerText`)
		return unless(containsAll(shown, texts...), "the page lacks %q:\n%.3000s", texts, shown)
	})
}

// control is a script for the last control that is shown, can be used, and is called by a name.
const control = `[...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button, summary, input, select, textarea")].findLast((e) =>
	document.readyState === "complete" && e.checkVisibility() && !e.ariaBusy &&
	(e.ariaLabel ?? (e.labels?.[0] ?? e).innerText.trim().split("\n")[0]).trim() === %q)`

func (b *browser) click(name string) {
	b.tb.Helper()
	at := evaluate[[2]float64](b, `{ const e = `+control+`; if (!e) throw new Error(%[1]q + " is not on the page:\n" + document.body.innerText.slice(0, 3000));
		e.scrollIntoView({block: "center"}); const box = e.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }`, name)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (b *browser) fill(name, text string) {
	b.tb.Helper()
	evaluate[bool](b, `{ const e = `+control+`; e.focus(); e.select(); true }`, name)
	must(chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text}))(b.tb)
}

func (b *browser) choose(name, value string) {
	b.tb.Helper()
	evaluate[bool](b, `{ const e = `+control+`; e.value = %q; e.dispatchEvent(new Event("change", {bubbles: true})) }`, name, value)
}

func (b *browser) pressEnter() {
	b.tb.Helper()
	b.do(chromedp.KeyEvent(kb.Enter))
}

// copyable waits for a text that has a button to copy it.
func (b *browser) copyable(what string) string {
	b.tb.Helper()
	return evaluate[string](b, `(`+control+`).previousElementSibling.textContent`, "Copy "+what)
}

// audit runs axe-core on the page as it is: dark at a phone's width, and light at a desk's.
func (b *browser) audit() {
	b.tb.Helper()
	evaluate[bool](b, "%s; true", must(axeCore())(b.tb))
	for _, view := range []struct {
		theme string
		width int64
	}{{"dark", 360}, {"light", 1280}} {
		b.do(chromedp.EmulateViewport(view.width, 800))
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.theme}}}))(b.tb)
		for _, fault := range evaluate[[]string](b, `axe.run({preload: false, resultTypes: ["violations"]}).then(({violations}) => [
			...violations.map((v) => v.help + ": " + v.nodes[0].html),
			...(document.documentElement.scrollWidth > innerWidth ? ["it is wider than the screen"] : []),
		].map((fault) => location.pathname + ": " + fault))`) {
			b.tb.Errorf("in the %s theme, %s", view.theme, fault)
		}
	}
}
