package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// HostAlias is the name by which a sandbox reaches the host's loopback, since "localhost" is its own.
const HostAlias = "host.covey.internal"

// refusal is an error that is the guard's decision and not the network's fault.
type refusal string

func (r refusal) Error() string { return string(r) }

// judge returns the addresses at which host may be dialled. With chained set, a name that does not
// resolve here is left to the next proxy, and none are returned.
func (p *Proxy) judge(ctx context.Context, host, port string, chained bool) ([]netip.Addr, error) {
	if host = strings.ToLower(strings.TrimSuffix(host, ".")); host == HostAlias {
		host = "localhost"
	}
	// unnamed keeps the lists that admit the host only as a public one, or by its address.
	unnamed := lacking(p.AllowHosts, host, port)
	named := len(unnamed) == 0
	literal, err := netip.ParseAddr(host)
	// A name that is not allowed is not looked up either, since a query can carry data out.
	if slices.ContainsFunc(unnamed, func(list []string) bool { return list != nil && !slices.Contains(list, "*") }) {
		return nil, refusal(host + " is not in sandbox.allow_hosts")
	}
	addresses := []netip.Addr{literal}
	if err != nil {
		if addresses, err = p.Resolve(ctx, host); err != nil {
			if chained && !disguised(host) && (named || strings.Contains(host, ".") && !strings.HasSuffix(host, ".internal")) {
				return nil, nil
			}
			return nil, err
		}
	}
	for _, address := range addresses {
		switch address = unwrap(address); {
		case forbidden(address):
			return nil, refusal(fmt.Sprintf("%s is a link-local or metadata address, which no subagent may reach", address))
		case private(address) && len(lacking(unnamed, address.String(), port)) > 0:
			return nil, refusal(fmt.Sprintf("%s is a private address; name %s in sandbox.allow_hosts to reach it", address, host))
		}
	}
	return addresses, nil
}

// lacking returns the lists that do not name a host.
func lacking(lists [][]string, host, port string) [][]string {
	return slices.DeleteFunc(slices.Clone(lists), func(list []string) bool {
		return slices.ContainsFunc(list, func(entry string) bool { return names(entry, host, port) })
	})
}

// names reports whether an entry of AllowHosts, other than "*", covers a host and port.
func names(entry, host, port string) bool {
	if prefix, err := netip.ParsePrefix(entry); err == nil {
		address, err := netip.ParseAddr(host)
		return err == nil && prefix.Contains(address.Unmap())
	}
	if name, only, err := net.SplitHostPort(entry); err == nil {
		if only != port {
			return false
		}
		entry = name
	}
	entry = strings.ToLower(strings.TrimSuffix(entry, "."))
	if suffix, ok := strings.CutPrefix(entry, "*."); ok {
		return strings.HasSuffix(host, "."+suffix)
	}
	return entry == host || entry == HostAlias && host == "localhost"
}

// disguised reports a name that another resolver may read as an address, such as 0x7f.1.
func disguised(host string) bool {
	last := host[strings.LastIndexByte(host, '.')+1:]
	return last == "" || last[0] >= '0' && last[0] <= '9'
}

// unwrap gives the IPv4 address that an IPv6 one leads to, if any.
func unwrap(address netip.Addr) netip.Addr {
	address = address.WithZone("").Unmap()
	switch bytes := address.As16(); {
	case in(address, "64:ff9b::/96"):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case in(address, "2002::/16"):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return address
}

func forbidden(address netip.Addr) bool {
	return address.IsLinkLocalUnicast() || address.IsMulticast() ||
		in(address, "fd00:ec2::/32", "fd20:ce::254/128", "100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32")
}

func private(address netip.Addr) bool {
	return !address.IsGlobalUnicast() || address.IsPrivate() ||
		in(address, "0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "240.0.0.0/4", "::/96", "64:ff9b:1::/48", "fec0::/10")
}

func in(address netip.Addr, ranges ...string) bool {
	return slices.ContainsFunc(ranges, func(text string) bool { return netip.MustParsePrefix(text).Contains(address) })
}
