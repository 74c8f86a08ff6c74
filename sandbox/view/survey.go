package view

import (
	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/sandbox/layer"
)

// Survey has a stamp for each path at which a view differs from its origin, ignored ones and git's
// own included. Where a stamp proves a later one, the view shows the same.
type Survey map[string]layer.Stamp

// Survey looks at all that the agent has written, but not inside folders that it cannot read.
func (v *View) Survey() (Survey, error) {
	const gone = 2 // A file's stamp is odd or zero.
	survey := Survey{}
	err := v.compare(func(d layer.Difference) bool {
		switch top := d.Top.Stat; {
		case d.Top.Path == "":
			survey[d.Path] = gone
		case d.Top.IsFile():
			survey[d.Path] = layer.StampOf(&top)
		case !d.Below.IsFolder() || top.Mode != d.Below.Stat.Mode:
			survey[d.Path] = layer.Stamp(top.Mode) << 2
		}
		return d.Top.IsFolder() && unix.Access(d.Top.Path, unix.R_OK|unix.X_OK) == nil
	})
	return survey, err
}
