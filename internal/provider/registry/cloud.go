package registry

import "github.com/covey-dev/covey/internal/provider/wire"

func (s *source) missingCloud() (isCloud bool, err error) { return false, nil }

func (s *source) locate(*wire.Target) error { return nil }
