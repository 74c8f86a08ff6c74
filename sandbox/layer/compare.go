package layer

import "slices"

// Difference is a path at which a top folder may differ from the stack below it.
type Difference struct {
	Path       string
	Top, Below Node
}

// Compare visits each path that top holds or hides, folders first, at a cost that depends on top
// alone. It enters a folder of top only if visit returns true, and never a folder that top hides.
// If whole is set, top is a full tree rather than a layer, so what it lacks is deleted.
func Compare(top string, below Stack, whole bool, visit func(Difference) bool) error {
	return compare("", Stack{top}, below, whole, visit)
}

// Touched lists the top-most paths at which a layer has anything but a folder over a folder, apart
// from the top's .git.
func Touched(top string, below Stack) (paths []string, err error) {
	err = Compare(top, below, false, func(d Difference) bool {
		if d.Top.IsFolder() && d.Below.IsFolder() {
			return d.Path != ".git"
		}
		if d.Path != ".git" {
			paths = append(paths, d.Path)
		}
		return false
	})
	return paths, err
}

func compare(prefix string, top, below Stack, whole bool, visit func(Difference) bool) error {
	listed := top
	if whole {
		listed = slices.Concat(top, below)
	}
	names, err := listed.names()
	if err != nil {
		return err
	}
	for _, name := range names {
		d := Difference{Path: prefix + name}
		if d.Top, err = top.child(name); err != nil {
			return err
		}
		if d.Below, err = below.child(name); err != nil {
			return err
		}
		if (d.Top.Path != "" || d.Below.Path != "") && visit(d) && d.Top.IsFolder() {
			if err := compare(d.Path+"/", d.Top.Folders, d.Below.Folders, whole || isOpaque(d.Top.Path), visit); err != nil {
				return err
			}
		}
	}
	return nil
}
