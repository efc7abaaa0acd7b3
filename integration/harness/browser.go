package harness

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

// axeCore returns the script of axe-core, which checks a page for accessibility.
func axeCore(tb testing.TB) []byte {
	tb.Helper()
	dir := Must(localstack.FindNpmPackage(tb.Context(), os.Stderr, "axe-core@4.14.1"))(tb)
	return Must(os.ReadFile(filepath.Join(dir, "axe.min.js")))(tb)
}

// Browser is a person at the console, in headless Chromium. A script's error, or a breach of the content security
// policy, fails the test.
type Browser struct {
	TB   testing.TB
	ctx  context.Context
	site *Site
}

// NewBrowser starts a browser that can reach only loopback.
func (s *Site) NewBrowser() *Browser {
	s.TB.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(Must(localstack.FindChromium(s.TB.Context(), os.Stderr))(s.TB)),
		chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.StartTimeout(WaitLimit),
		chromedp.WSURLReadTimeout(WaitLimit),
	)
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	s.TB.Cleanup(func() {
		closeTab()
		stopBrowser()
		listening.Wait()
	})
	Check(s.TB, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				continue
			}
			scriptError := message.Type == chromedp.ConsoleError && message.Source != "network"
			if message.IsException() || scriptError {
				s.TB.Errorf("%s: %s", message.URL, message)
			}
		}
	})
	return &Browser{s.TB, ctx, s}
}

// Do runs actions in the browser.
func (b *Browser) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.TB.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, WaitLimit)
	defer cancel()
	Check(b.TB, chromedp.Do(ctx, actions...))
}

// Evaluate tries a script until it throws nothing, which outlasts a change of page.
func Evaluate[T any](b *Browser, format string, args ...any) (value T) {
	b.TB.Helper()
	Eventually(b.TB, func() (err error) {
		ctx, cancel := context.WithTimeout(b.ctx, WaitLimit)
		defer cancel()
		value, err = chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
		return err
	})
	return value
}

// Open goes to a path below the console's root.
func (b *Browser) Open(path string) {
	b.TB.Helper()
	b.Do(chromedp.Navigate(b.site.URL + web.Root + path))
}

// SignIn signs in with an API key.
func (b *Browser) SignIn(key string) {
	b.TB.Helper()
	b.Do(chromedp.Navigate(web.SignInLink(b.site.URL, key)))
	b.See("Key:")
}

// See waits until the page shows all of texts.
func (b *Browser) See(texts ...string) {
	b.TB.Helper()
	Eventually(b.TB, func() error {
		shown := Evaluate[string](b, `document.body.innerText`)
		return Unless(ContainsAll(shown, texts...), "the page lacks %q:\n%.3000s", texts, shown)
	})
}

// FindControl is a script that finds the last control which is shown, can be used, and has the name given for %q.
const FindControl = `[...(document.querySelector("dialog[open]") ?? document)
	.querySelectorAll("a, button, summary, input, select, textarea")].findLast((e) =>
	document.readyState === "complete" && e.checkVisibility() && !e.ariaBusy &&
	(e.ariaLabel ?? (e.labels?.[0] ?? e).innerText.trim().split("\n")[0]).trim() === %q)`

// Click clicks the control that has a name, once there is one.
func (b *Browser) Click(name string) {
	b.TB.Helper()
	const findCenter = `{
		const e = ` + FindControl + `;
		if (!e) throw new Error(%[1]q + " is not on the page:\n" + document.body.innerText.slice(0, 3000));
		e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2]
	}`
	at := Evaluate[[2]float64](b, findCenter, name)
	b.Do(chromedp.MouseClickXY(at[0], at[1]))
}

// Fill replaces the text of the field that has a name.
func (b *Browser) Fill(name, text string) {
	b.TB.Helper()
	Evaluate[bool](b, `{ const e = `+FindControl+`; e.focus(); e.select(); true }`, name)
	Must(chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text}))(b.TB)
}

// Choose picks a value in the list that has a name.
func (b *Browser) Choose(name, value string) {
	b.TB.Helper()
	Evaluate[bool](b, `{ const e = `+FindControl+`; e.value = %q; e.dispatchEvent(new Event("change", {bubbles: true})) }`,
		name, value)
}

// PressEnter presses that key in the field that has the focus.
func (b *Browser) PressEnter() {
	b.TB.Helper()
	b.Do(chromedp.KeyEvent(kb.Enter))
}

// Copyable waits for a text that has a button to copy it.
func (b *Browser) Copyable(what string) string {
	b.TB.Helper()
	return Evaluate[string](b, `(`+FindControl+`).previousElementSibling.textContent`, "Copy "+what)
}

// listFaults is a script that gives a line for each thing that is wrong with the page.
const listFaults = `axe.run({preload: false, resultTypes: ["violations"]}).then(({violations}) => [
	...violations.map((v) => v.help + ": " + v.nodes[0].html),
	...(document.documentElement.scrollWidth > innerWidth ? ["it is wider than the screen"] : []),
].map((fault) => location.pathname + ": " + fault))`

// Audit runs axe-core on the page as it is: dark at a phone's width, and light at a desk's.
func (b *Browser) Audit() {
	b.TB.Helper()
	Evaluate[bool](b, "%s; true", axeCore(b.TB))
	for _, view := range []struct {
		theme string
		width int64
	}{{"dark", 360}, {"light", 1280}} {
		b.Do(chromedp.EmulateViewport(view.width, 800))
		theme := emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.theme}},
		}
		Must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, theme))(b.TB)
		for _, fault := range Evaluate[[]string](b, listFaults) {
			b.TB.Errorf("in the %s theme, %s", view.theme, fault)
		}
	}
}
