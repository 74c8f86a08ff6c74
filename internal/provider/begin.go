package provider

import "context"

type beginKey struct{}

// OnBegin returns a context under which a client calls begun once the reply's first event has
// arrived, whether or not that holds text. It may be called more than once.
func OnBegin(ctx context.Context, begun func()) context.Context {
	return context.WithValue(ctx, beginKey{}, begun)
}

// Begun returns the function that was given to OnBegin, or one that does nothing.
func Begun(ctx context.Context) func() {
	if begun, ok := ctx.Value(beginKey{}).(func()); ok {
		return begun
	}
	return func() {}
}
