package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxFrontMatterValues bounds what YAML's aliases can unfold into.
const maxFrontMatterValues = 100_000

// parseMarkdown reads an agent or a command as the configuration that it stands for.
func (l *loader) parseMarkdown(s *source) *node {
	top := position{s.name, 1}
	fields, body, err := l.frontMatter(s.name, strings.ToValidUTF8(s.text, "\uFFFD"))
	if err != nil {
		l.warn(top, "", "this %s is skipped, as its front matter is broken: %v", s.section, err)
		return newObject(top)
	}
	name, bodyKey := cmp.Or(fields.take("name").text(), s.entry), "prompt"
	if s.section == "command" {
		bodyKey = "template"
		dropOtherPrograms(fields)
	}
	if body = strings.TrimSpace(body); body != "" {
		fields.set(bodyKey, &node{scalar: body, at: top})
	}
	return nest(fields, s.section, name)
}

func (l *loader) frontMatter(source, text string) (fields *node, body string, err error) {
	lines, start := strings.Split(text, "\n"), -1
	for i, line := range lines {
		switch line = strings.TrimRight(line, " \t"); {
		case line == "---" && start >= 0:
			lines[start] = "" // blank lines keep YAML's line numbers those of the file
			fields, err = l.parseYAML(source, lines[:i])
			return fields, strings.Join(lines[i+1:], "\n"), err
		case line == "---":
			start = i
		case line != "" && start < 0:
			return newObject(position{source, 1}), text, nil
		}
	}
	if start >= 0 {
		return nil, "", errors.New("no closing ---")
	}
	return newObject(position{source, 1}), "", nil
}

func (l *loader) parseYAML(source string, lines []string) (*node, error) {
	for i, line := range lines { // text pasted from a web page has no-break spaces
		lines[i] = strings.ReplaceAll(line, "\u00a0", " ")
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(strings.Join(lines, "\n")), &document); err != nil {
		// People write "description: Use when: x", which is not YAML but has only one meaning.
		for i, line := range lines {
			key, value, _ := strings.Cut(line, ": ")
			value = strings.TrimSpace(value)
			if strings.Contains(value, ":") && !strings.ContainsAny(key, " \t#") && !strings.ContainsAny(value[:1], `"'{[|>`) {
				lines[i] = key + ": " + strconv.Quote(value)
			}
		}
		if yaml.Unmarshal([]byte(strings.Join(lines, "\n")), &document) != nil {
			return nil, err
		}
	}
	if len(document.Content) == 0 {
		return newObject(position{source, 1}), nil
	}
	budget := maxFrontMatterValues
	fields, err := l.fromYAML(source, document.Content[0], 0, &budget)
	if err == nil && !fields.is(objectKind) {
		err = errors.New("want lines of key: value")
	}
	return fields, err
}

func (l *loader) fromYAML(source string, y *yaml.Node, depth int, budget *int) (*node, error) {
	if *budget--; *budget < 0 || depth > maxDepth {
		return nil, fmt.Errorf("more than %d values, or nested deeper than %d", maxFrontMatterValues, maxDepth)
	}
	n := &node{at: position{source, y.Line}}
	switch y.Kind {
	case yaml.AliasNode:
		return l.fromYAML(source, y.Alias, depth+1, budget)
	case yaml.MappingNode:
		n = newObject(n.at)
		for i := 0; i < len(y.Content); i += 2 {
			key := y.Content[i]
			value, err := l.fromYAML(source, y.Content[i+1], depth+1, budget)
			if err != nil {
				return nil, err
			}
			if value.at.line = key.Line; key.Tag == "!!merge" && value.is(objectKind) {
				n = merge(value, n)
			} else {
				l.setOnce(n, key.Value, value)
			}
		}
	case yaml.SequenceNode:
		n.kind = listKind
		for _, child := range y.Content {
			item, err := l.fromYAML(source, child, depth+1, budget)
			if err != nil {
				return nil, err
			}
			n.items = append(n.items, item)
		}
	default:
		var value any
		if err := y.Decode(&value); err != nil {
			return nil, err
		}
		switch value.(type) {
		case nil, bool:
			n.scalar = value
		case int, float64:
			n.scalar = json.Number(fmt.Sprint(value))
		default:
			n.scalar = y.Value
		}
	}
	return n, nil
}
