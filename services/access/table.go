package access

import coveyv1 "github.com/covey-dev/covey/proto/covey/v1"

const (
	anyone = coveyv1.Access_ACCESS_UNSPECIFIED
	viewer = coveyv1.Access_ACCESS_VIEWER
	member = coveyv1.Access_ACCESS_MEMBER
	admin  = coveyv1.Access_ACCESS_ADMIN
)

// scope says how an RPC is kept inside its caller's tenant. Whatever it says, every session that a
// request names must be the tenant's.
type scope int

const (
	// bySession RPCs act on the session that they name, and are refused if they name none.
	bySession scope = iota + 1
	// byCaller RPCs list, create or look up under auth.From(ctx).Tenant.
	byCaller
	// noTenant RPCs touch nothing that belongs to one.
	noTenant
	// laptopOnly RPCs use the gateway's own machine, so a server refuses them.
	laptopOnly
)

// rule is what an RPC needs.
type rule struct {
	role  coveyv1.Access
	scope scope
	flags flags
}

type flags int

const (
	// quiet keeps an RPC that changes nothing out of the audit log. Viewers' RPCs are never in it.
	quiet flags = 1 << iota
	// opensJob RPCs count against the tenant's quota.
	opensJob
)

const (
	covey          = "/covey.v1.CoveyService/"
	console        = "/covey.v1.ConsoleService/"
	checkout       = "/covey.v1.CheckoutService/"
	administration = "/covey.v1.AdminService/"
	workspaces     = "/covey.v1.WorkspaceService/"
	health         = "/grpc.health.v1.Health/"
)

// table has every RPC that a server answers. Any other is refused.
var table = map[string]rule{
	covey + "Prompt":          {member, byCaller, opensJob},
	covey + "Shell":           {member, byCaller, opensJob},
	covey + "Compact":         {member, bySession, opensJob},
	covey + "StartBatch":      {member, byCaller, opensJob},
	covey + "GetBatch":        {viewer, bySession, 0},
	covey + "ListMemories":    {viewer, byCaller, 0},
	covey + "EditMemory":      {member, byCaller, 0},
	covey + "SearchSessions":  {viewer, byCaller, 0},
	covey + "Resume":          {member, bySession, 0},
	covey + "Cancel":          {member, bySession, 0},
	covey + "Watch":           {viewer, bySession, 0},
	covey + "ListEvents":      {viewer, bySession, 0},
	covey + "GetSession":      {viewer, bySession, 0},
	covey + "ListSessions":    {viewer, byCaller, 0},
	covey + "RenameSession":   {member, bySession, 0},
	covey + "ForkSession":     {member, bySession, 0},
	covey + "DeleteSession":   {member, bySession, 0},
	covey + "ImportSession":   {member, byCaller, 0},
	covey + "ListAsks":        {viewer, byCaller, 0},
	covey + "AnswerAsk":       {member, bySession, 0},
	covey + "ListApprovals":   {viewer, byCaller, 0},
	covey + "RevokeApproval":  {member, byCaller, 0},
	covey + "Undo":            {member, bySession, 0},
	covey + "Redo":            {member, bySession, 0},
	covey + "Diff":            {viewer, bySession, 0},
	covey + "ListModels":      {viewer, byCaller, 0},
	covey + "Diagnose":        {member, byCaller, quiet},
	covey + "DescribeProject": {member, byCaller, quiet},
	covey + "ListFiles":       {member, laptopOnly, 0},
	covey + "ReadFile":        {member, laptopOnly, 0},
	covey + "ListMcpServers":  {member, laptopOnly, 0},
	covey + "GetMcpPrompt":    {member, laptopOnly, 0},
	covey + "AuthorizeMcp":    {member, laptopOnly, 0},

	console + "OpenConsole":     {admin, laptopOnly, 0},
	console + "DescribeConsole": {viewer, noTenant, 0},
	console + "CreateShare":     {member, bySession, 0},
	console + "GetShare":        {viewer, bySession, 0},
	console + "RevokeShare":     {member, bySession, 0},
	console + "ListSpending":    {viewer, byCaller, 0},
	console + "ListHosts":       {admin, byCaller, quiet},
	console + "SignIn":          {anyone, noTenant, 0},

	checkout + "Suggest":       {member, laptopOnly, 0},
	checkout + "Send":          {member, laptopOnly, 0},
	checkout + "ListUnapplied": {member, laptopOnly, 0},
	checkout + "Apply":         {member, laptopOnly, 0},

	workspaces + "Offer":   {member, byCaller, quiet},
	workspaces + "Upload":  {member, byCaller, 0},
	workspaces + "Fetch":   {member, byCaller, 0},
	workspaces + "Changes": {viewer, bySession, 0},
	workspaces + "Push":    {member, bySession, 0},

	administration + "GetLogin":    {anyone, noTenant, 0},
	administration + "WhoAmI":      {viewer, byCaller, 0},
	administration + "GetQuota":    {viewer, byCaller, 0},
	administration + "CreateToken": {admin, byCaller, 0},
	administration + "ListTokens":  {admin, byCaller, quiet},
	administration + "RevokeToken": {admin, byCaller, 0},
	administration + "ListAudit":   {admin, byCaller, quiet},

	"/covey.v1.DaemonService/Info":     {admin, laptopOnly, 0},
	"/covey.v1.DaemonService/Stop":     {admin, laptopOnly, 0},
	"/covey.v1.DaemonService/HandOver": {admin, laptopOnly, 0},

	health + "Check": {anyone, noTenant, 0},
	health + "List":  {anyone, noTenant, 0},
	health + "Watch": {anyone, noTenant, 0},

	"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      {viewer, noTenant, 0},
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": {viewer, noTenant, 0},
}
