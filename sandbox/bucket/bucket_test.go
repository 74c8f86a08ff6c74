package bucket

import (
	"errors"
	"io"
	"testing"

	"gocloud.dev/blob/memblob"
)

func TestAnObjectIsStoredWholeAndOnce(t *testing.T) {
	folder, failed := Top(memblob.OpenBucket(nil)).In("a"), errors.New("cut off")
	create := func(text string, end error) error {
		return folder.Create(t.Context(), "object", func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, end)
		})
	}
	if first, second, third := create("half", failed), create("whole", nil), create("later", nil); !errors.Is(first, failed) || second != nil || !errors.Is(third, ErrExists) {
		t.Fatal(first, second, third)
	}
	var stored []byte
	err := folder.Read(t.Context(), "object", func(r io.Reader) (err error) {
		stored, err = io.ReadAll(r)
		return err
	})
	if err = errors.Join(err, folder.Check(t.Context())); err != nil || string(stored) != "whole" {
		t.Fatalf("%q, %v", stored, err)
	}
	if names, err := folder.List(t.Context()); err != nil || len(names) != 1 {
		t.Error("the check left", names, err)
	}
}
