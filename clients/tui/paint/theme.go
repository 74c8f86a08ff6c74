package paint

import (
	"image/color"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// Theme holds the inks of everything on the screen. Plain text and the page keep the terminal's own
// colours, and panels are tints of its background, so a theme suits any terminal of its kind.
type Theme struct {
	Name                            string
	Muted, Faint                    Ink
	Accent, Second, Good, Warn, Bad Ink
	Info                            Ink
	// Backgrounds.
	Panel, Selected, Added, Removed Ink

	colors map[string]color.Color
}

// System is the theme that uses only the terminal's 16 colours.
const System = "system"

// Each palette is primary, secondary, success, warning, error, info and muted.
var palettes = []struct{ name, dark, light string }{
	{"covey", "#7fb4e8 #c3a0ea #8cc98f #e5b86f #ec8585 #74c7c4 #8b93a1", "#1f66b3 #7d45b8 #2a7a3b #96600a #c0343c #13767a #69707c"},
	{"catppuccin", "#89b4fa #cba6f7 #a6e3a1 #f9e2af #f38ba8 #94e2d5 #9399b2", "#1e66f5 #8839ef #40a02b #df8e1d #d20f39 #179299 #6c6f85"},
	{"gruvbox", "#83a598 #d3869b #b8bb26 #fabd2f #fb4934 #8ec07c #a89984", "#076678 #8f3f71 #79740e #b57614 #9d0006 #427b58 #7c6f64"},
	{"solarized", "#268bd2 #6c71c4 #859900 #b58900 #dc322f #2aa198 #839496", "#268bd2 #6c71c4 #859900 #b58900 #dc322f #2aa198 #657b83"},
	{"tokyonight", "#7aa2f7 #bb9af7 #9ece6a #e0af68 #f7768e #7dcfff #828bb8", "#2e7de9 #9854f1 #587539 #8c6c3e #f52a65 #007197 #6172b0"},
	{System, "4 5 2 3 1 6 8", "4 5 2 3 1 6 8"},
}

// Themes lists the themes' names, the default first.
func Themes() (names []string) {
	for _, palette := range palettes {
		names = append(names, palette.name)
	}
	return names
}

// NewTheme returns the named theme, or else the default, in the form that suits a terminal's background.
func NewTheme(name string, background color.Color, dark bool) *Theme {
	palette := palettes[0]
	for _, p := range palettes {
		if p.name == name {
			palette = p
		}
	}
	values := palette.light
	if dark {
		values = palette.dark
	}
	t := &Theme{Name: palette.name, colors: map[string]color.Color{}}
	inks := []*Ink{&t.Accent, &t.Second, &t.Good, &t.Warn, &t.Bad, &t.Info, &t.Muted}
	for i, role := range strings.Fields("primary secondary success warning error info muted") {
		t.colors[role] = lipgloss.Color(strings.Fields(values)[i])
		*inks[i] = Foreground(t.colors[role])
	}
	t.colors["accent"] = t.colors["secondary"]
	if t.Name == System {
		t.colors["faint"], t.Faint, t.Muted = ansi.BrightBlack, Dim, Dim
		return t
	}
	tint := func(role string, share float64) color.Color { return blend(background, t.colors[role], share) }
	t.colors["faint"] = tint("muted", 0.5)
	t.Faint, t.Panel, t.Selected = Foreground(t.colors["faint"]), Background(tint("muted", 0.13)), Background(tint("primary", 0.18))
	t.Added, t.Removed = Background(tint("success", 0.15)), Background(tint("error", 0.15))
	return t
}

// Color returns the colour of a role, such as "primary" or "warning", or one written as #rrggbb.
// It is nil for anything else.
func (t *Theme) Color(name string) color.Color {
	if strings.HasPrefix(name, "#") {
		return ansi.XParseColor(name)
	}
	return t.colors[name]
}

func blend(base, over color.Color, share float64) color.Color {
	r, g, b, _ := base.RGBA()
	r2, g2, b2, _ := over.RGBA()
	mix := func(from, to uint32) uint8 { return uint8((float64(from)*(1-share) + float64(to)*share) / 257) }
	return color.RGBA{mix(r, r2), mix(g, g2), mix(b, b2), 255}
}

// Box frames lines. It is width cells wide, which leaves width-4 for each line.
func Box(lines []string, width int, border color.Color) []string {
	edge, ink := lipgloss.RoundedBorder(), Foreground(border)
	boxed := []string{ink.Paint(edge.TopLeft + strings.Repeat(edge.Top, max(0, width-2)) + edge.TopRight)}
	for _, line := range lines {
		boxed = append(boxed, ink.Paint(edge.Left)+" "+Fit(line, width-4)+" "+ink.Paint(edge.Right))
	}
	return append(boxed, ink.Paint(edge.BottomLeft+strings.Repeat(edge.Bottom, max(0, width-2))+edge.BottomRight))
}

// Overlay lays painted lines over a screen, in place, with their corner at column x of row y.
func Overlay(screen, lines []string, x, y int) {
	for i, line := range lines {
		if row := y + i; row >= 0 && row < len(screen) {
			end := x + Width(line)
			right := ansi.TruncateLeft(screen[row], end, "")
			if Width(right) > max(0, Width(screen[row])-end) { // The edge falls inside a wide character.
				right = ansi.TruncateLeft(screen[row], end+1, " ")
			}
			screen[row] = Fit(ansi.Truncate(screen[row], x, ""), x) + ansi.ResetStyle + line + right
		}
	}
}
