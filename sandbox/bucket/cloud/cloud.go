// Package cloud opens buckets by URL. It is apart from package bucket because it links each cloud's SDK.
package cloud

import (
	"context"
	"fmt"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/azureblob" // azblob://
	_ "gocloud.dev/blob/fileblob"  // file://
	_ "gocloud.dev/blob/gcsblob"   // gs://
	_ "gocloud.dev/blob/s3blob"    // s3://

	"github.com/covey-dev/covey/sandbox/bucket"
)

// Open returns a bucket that stays open for the life of the process. Credentials come from where
// the cloud's SDK looks for them.
func Open(ctx context.Context, url string) (bucket.Folder, error) {
	store, err := blob.OpenBucket(ctx, url)
	if err != nil {
		return bucket.Folder{}, fmt.Errorf("opening the bucket: %w", err)
	}
	return bucket.Top(store), nil
}
