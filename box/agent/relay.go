package agent

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/internal/clock"
)

// The runner's loopback ports, away from those that development servers choose.
const (
	mcpAddr     = "127.0.0.1:17871"
	gatewayAddr = "127.0.0.1:17872"

	mcpURL     = "http://" + mcpAddr + gateway.MCPPath
	gatewayURL = "http://" + gatewayAddr
)

const maxRedialWait = 100 * time.Millisecond

// exportRelay tells the sandbox's programs where the relay is.
func exportRelay() error {
	err := errors.Join(os.Setenv("SLACK_MCP_URL", mcpURL), os.Setenv("NODE_USE_ENV_PROXY", "1"))
	for name, value := range map[string]string{
		"http_proxy": gatewayURL, "https_proxy": gatewayURL, "no_proxy": "localhost,127.0.0.1,::1",
	} {
		err = errors.Join(err, os.Setenv(name, value), os.Setenv(strings.ToUpper(name), value))
	}
	return err
}

func startRelay() error {
	mcp, err := new(net.ListenConfig).Listen(context.Background(), "tcp", mcpAddr)
	if err != nil {
		return err
	}
	rest, err := new(net.ListenConfig).Listen(context.Background(), "tcp", gatewayAddr)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(relayMCP), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(mcp) }()
	go func() {
		for {
			conn, err := rest.Accept()
			if err != nil {
				time.Sleep(maxRedialWait) // Out of descriptors, for now.
				continue
			}
			go relay(conn)
		}
	}()
	return nil
}

// relay carries model calls and egress. Their clients repeat a call that a restart cuts short.
func relay(conn net.Conn) {
	service, err := dialService(context.Background(), GatewaySocket)
	if err != nil {
		_ = conn.Close()
		return
	}
	gateway.Splice(conn, service)
}

// dialService waits for as long as the service is away. It gives up if the sandbox's folder was removed.
func dialService(ctx context.Context, socket string) (net.Conn, error) {
	for wait := time.Millisecond; ; wait = min(2*wait, maxRedialWait) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path.Join(SocketDir, socket))
		if err == nil {
			return conn, nil
		}
		var dir syscall.Stat_t
		if syscall.Stat(SocketDir, &dir) == nil && dir.Nlink == 0 {
			return nil, errors.New("the sandbox's folder was removed")
		}
		if !clock.Sleep(ctx, wait) {
			return nil, ctx.Err()
		}
	}
}
