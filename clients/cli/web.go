package cli

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) webCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "web", Short: "Open the web console", Args: cobra.NoArgs}
	noOpen := cmd.Flags().Bool("no-open", false, "only print the address")
	port := portFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		address, err := a.consoleAddress(cmd.Context(), *port)
		if err != nil {
			return err
		}
		if err := a.say("%s", address); err != nil || *noOpen {
			return err
		}
		opener := "xdg-open"
		if runtime.GOOS == "darwin" {
			opener = "open"
		}
		if err := a.launch(address, opener, ""); err != nil {
			a.note("cannot start a browser (%v); open the address yourself", err)
		}
		return nil
	}
	return cmd
}

func portFlag(cmd *cobra.Command) *uint16 {
	return cmd.Flags().Uint16("port", 0, "serve on this `port` of 127.0.0.1 (default: that of last time, or any)")
}

func (a *app) desktopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "desktop", Short: "Open the web console in a window of its own", Args: cobra.NoArgs}
	chosen := cmd.Flags().String("browser", "", "the `program` that draws the window: Chrome, Chromium, Edge, Brave or Vivaldi")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		browser, err := findBrowser(*chosen)
		if err != nil {
			return err
		}
		address, err := a.consoleAddress(cmd.Context(), 0)
		if err != nil {
			return err
		}
		return a.launch(address, browser, "--app=")
	}
	return cmd
}

// findBrowser looks for one that can show a page as an application.
func findBrowser(chosen string) (string, error) {
	if chosen != "" {
		return exec.LookPath(chosen)
	}
	candidates := []string{"google-chrome", "chromium", "chromium-browser", "microsoft-edge", "brave-browser", "vivaldi"}
	for _, name := range []string{"Google Chrome", "Chromium", "Microsoft Edge", "Brave Browser", "Vivaldi"} {
		candidates = append(candidates, fmt.Sprintf("/Applications/%s.app/Contents/MacOS/%[1]s", name))
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New("a window needs Chrome, Chromium, Edge, Brave or Vivaldi; `covey web` works in any browser")
}

// consoleAddress has the daemon serve the console, and returns an address that holds a new token.
func (a *app) consoleAddress(ctx context.Context, port uint16) (string, error) {
	if server := a.serverURL(); server != "" {
		return strings.TrimSuffix(server, "/") + "/", nil
	}
	client, caller, err := a.connectAsCaller(ctx)
	if err != nil {
		return "", err
	}
	opened, err := client.Console().OpenConsole(ctx, &coveyv1.OpenConsoleRequest{Caller: caller, Port: int32(port)})
	return opened.GetUrl() + "/#token=" + opened.GetToken(), err
}

// failsWithin is how long a browser is watched for a failure to start.
const failsWithin = 2 * time.Second

// launch starts a browser that outlives this command. It goes by way of a private file, because other
// users can read a command line.
func (a *app) launch(address, program, flag string) error {
	page := filepath.Join(a.env.DataDir(), "open-console.html")
	content := fmt.Sprintf(`<!doctype html><title>Covey</title><meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(address))
	if err := errors.Join(os.MkdirAll(filepath.Dir(page), 0o700), os.WriteFile(page, []byte(content), 0o600)); err != nil {
		return err
	}
	browser := exec.Command(program, flag+(&url.URL{Scheme: "file", Path: page}).String())
	browser.Env, browser.SysProcAttr = a.env, &syscall.SysProcAttr{Setsid: true}
	if err := browser.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- browser.Wait() }()
	select {
	case err := <-ended: // One that hands the page to a running browser ends well.
		if err != nil {
			return fmt.Errorf("%s ended at once, as it does with no display: %w", program, err)
		}
	case <-time.After(failsWithin):
	}
	return nil
}
