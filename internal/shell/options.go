package shell

import (
	"slices"
	"strings"
)

// options are a command's arguments, sorted the way getopt would.
type options struct {
	operands []word
	// given holds each option by its name without dashes, with its values if it takes any.
	given map[string][]word
}

// parseOptions takes the options that have a value from a list such as "n u unset". With leading,
// options end at the first operand.
func parseOptions(args []word, valued string, leading bool) options {
	o := options{given: map[string][]word{}}
	for i := 0; i < len(args); i++ {
		arg := args[i]
		take := func(name string, from int) {
			switch {
			case from < len(arg.text):
				o.given[name] = append(o.given[name], arg.after(from))
			case i+1 < len(args):
				i++
				o.given[name] = append(o.given[name], args[i])
			}
		}
		switch {
		case arg.text == "--":
			o.operands = append(o.operands, args[i+1:]...)
			return o
		case len(arg.text) < 2 || arg.text[0] != '-':
			if leading {
				o.operands = args[i:]
				return o
			}
			o.operands = append(o.operands, arg)
		case arg.text[1] == '-':
			name, _, attached := strings.Cut(arg.text[2:], "=")
			full, takes := longOption(name, valued)
			if o.note(full); attached {
				o.given[full] = append(o.given[full], arg.after(len(name)+3))
			} else if takes {
				take(full, len(arg.text))
			}
		default:
			for j := 1; j < len(arg.text); j++ {
				name := arg.text[j : j+1]
				if o.note(name); oneOf(name, valued) {
					take(name, j+1)
					break
				}
			}
		}
	}
	return o
}

// longOption completes a name, since getopt takes any clear abbreviation.
func longOption(name, valued string) (full string, takesValue bool) {
	if oneOf(name, valued) {
		return name, true
	}
	for full := range strings.FieldsSeq(valued) {
		if len(name) > 1 && strings.HasPrefix(full, name) {
			return full, true
		}
	}
	return name, false
}

func (o options) note(name string) {
	if _, ok := o.given[name]; !ok {
		o.given[name] = nil
	}
}

func (o options) has(names string) bool {
	return slices.ContainsFunc(strings.Fields(names), func(name string) bool {
		_, ok := o.given[name]
		return ok
	})
}

func (o options) values(names string) (values []word) {
	for name := range strings.FieldsSeq(names) {
		values = append(values, o.given[name]...)
	}
	return values
}

// from returns the operands after the first n.
func (o options) from(n int) []word { return o.operands[min(n, len(o.operands)):] }
