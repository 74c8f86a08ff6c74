// Package approval says where a lasting answer holds.
package approval

// Scope is the name that a project's approvals are stored under. Two tenants may use the same
// path, and must not share approvals.
func Scope(tenant, project string) string {
	if tenant == "" {
		return project
	}
	return tenant + ":" + project
}
