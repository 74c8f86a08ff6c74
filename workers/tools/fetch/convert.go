package fetch

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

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
	for node := range document.Descendants() {
		// An inline image would fill the output with base64.
		node.Attr = slices.DeleteFunc(node.Attr, func(a html.Attribute) bool { return strings.HasPrefix(a.Val, "data:") })
	}
	c := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(base.NewBasePlugin()))
	if format == "markdown" {
		c = converter.NewConverter(converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), table.NewTablePlugin()))
	}
	text, err := c.ConvertNode(document, converter.WithDomain(address.String()))
	return string(text), err
}
