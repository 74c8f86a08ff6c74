package fetch

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
)

// toUTF8 goes by the charset that the server named, or else by the content.
func toUTF8(body []byte, name string) string {
	if name != "" || !utf8.Valid(body) {
		encoding, _, _ := charset.DetermineEncoding(body, "text/html; charset="+name)
		if decoded, err := encoding.NewDecoder().Bytes(body); err == nil {
			body = decoded
		}
	}
	return strings.TrimPrefix(string(body), "\ufeff")
}

// convert turns a page into Markdown or plain text.
func convert(page string, address *url.URL, format string) (string, error) {
	document, err := html.Parse(strings.NewReader(page))
	if err != nil {
		return "", err
	}
	if format == "text" {
		return plainText(document), nil
	}
	for node := range document.Descendants() {
		// An inline image would fill the output with base64, and a vast span with empty cells.
		node.Attr = slices.DeleteFunc(node.Attr, func(a html.Attribute) bool {
			return strings.HasPrefix(a.Val, "data:") || strings.HasSuffix(a.Key, "span") && len(a.Val) > 1
		})
	}
	markdown, err := converter.NewConverter(
		converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), table.NewTablePlugin()),
	).ConvertNode(document, converter.WithDomain(address.String()))
	return string(markdown), err
}

// plainText returns what a page shows, with a line for each block.
func plainText(document *html.Node) string {
	var lines []string
	var line strings.Builder
	endLine := func(preformatted bool) {
		text := strings.TrimRight(line.String(), "\n")
		if !preformatted {
			text = strings.Join(strings.Fields(text), " ")
		}
		if line.Reset(); text != "" {
			lines = append(lines, text)
		}
	}
	var visit func(node *html.Node)
	visit = func(node *html.Node) {
		switch name := node.Data; {
		case node.Type == html.TextNode:
			line.WriteString(node.Data)
			return
		case node.Type == html.ElementNode && slices.Contains([]string{"head", "script", "style", "noscript", "template"}, name):
			return
		case name == "td" || name == "th":
			line.WriteByte(' ')
		case name == "br" || name == "tr" || dom.NameIsBlockNode(name):
			endLine(false)
			defer endLine(name == "pre")
		}
		for child := range node.ChildNodes() {
			visit(child)
		}
	}
	visit(document)
	endLine(false)
	return strings.Join(lines, "\n")
}
