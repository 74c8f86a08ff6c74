// Package sessionid derives the ids of sessions. Clients and the server share it.
package sessionid

import (
	"crypto/sha256"
	"encoding/base32"
	"strings"
)

// Of names the session that a request or a call creates, so that repeating either finds the same session.
func Of(origin string) string {
	sum := sha256.Sum256([]byte(origin))
	return "ses_" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:10]))
}
