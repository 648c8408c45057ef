// Command demo refunds a payment twice with Stripe's own SDK, and then only once, with
// the same code and a gateway's address. Stripe is a stand-in on the loopback address.
// It needs counterfoil on its PATH, and checks each result. demo.sh tours the rest.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

func main() {
	if err := demo(); err != nil {
		fmt.Fprintln(os.Stderr, "demo: FAILED:", err)
		os.Exit(1)
	}
}

func demo() error {
	provider := stripetest.Start(time.Now)
	defer provider.Close()
	folder, err := os.MkdirTemp("", "counterfoil-demo-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()

	fmt.Println("== An agent refunds $42.00, crashes before it notes that, and runs the step again.")
	if err := refundTwice(provider, provider.URL, stripetest.Key, 2); err != nil {
		return err
	}
	fmt.Println("\n== The same code, with the gateway's address, and a token in place of the key.")
	address, token, stop, err := startGateway(filepath.Join(folder, "log"), provider.URL)
	if err != nil {
		return err
	}
	defer stop()
	return refundTwice(provider, address, token, 1)
}

// refund is the agent's step. It knows nothing of Counterfoil.
func refund(address, key, payment string) (*stripe.Refund, error) {
	backends := stripe.NewBackendsWithConfig(&stripe.BackendConfig{URL: &address, EnableTelemetry: new(false)})
	return stripe.NewClient(key, stripe.WithBackends(backends)).V1Refunds.Create(context.Background(),
		&stripe.RefundCreateParams{PaymentIntent: &payment, Amount: new(int64(4200))})
}

func refundTwice(provider *stripetest.Fake, address, key string, want int64) error {
	payment := provider.Add(stripetest.Object{Amount: 10000})
	for _, run := range []string{"first run: ", "second run:"} {
		made, err := refund(address, key, payment.ID)
		if err != nil {
			return err
		}
		fmt.Println(run, made.ID, made.Status)
	}
	provider.Lock()
	defer provider.Unlock()
	if fmt.Printf("refunded:   $%d.00\n", payment.Refunded/100); payment.Refunded != want*4200 {
		return fmt.Errorf("expected %d refunds", want)
	}
	return nil
}

func startGateway(log, upstream string) (address, token string, stop func(), err error) {
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command("counterfoil", args...)
		cmd.Stderr = os.Stderr
		for _, variable := range os.Environ() { // the user's own log and keys stay out of it
			if !strings.HasPrefix(variable, "COUNTERFOIL_") && !strings.HasPrefix(variable, "STRIPE_") {
				cmd.Env = append(cmd.Env, variable)
			}
		}
		cmd.Env = append(cmd.Env, "COUNTERFOIL_LOG="+log, "STRIPE_API_KEY="+stripetest.Key)
		return cmd
	}
	create := command("init")
	create.Stderr = nil
	if err := create.Run(); err != nil {
		return "", "", nil, err
	}
	issue := command("token", "create", "support", "--role", "agent")
	issue.Stderr = nil
	secret, err := issue.Output()
	if err != nil {
		return "", "", nil, err
	}
	gateway := command("gateway", "stripe", "--listen", "127.0.0.1:0", "--upstream", upstream, "--log-level", "warn")
	stdout, err := gateway.StdoutPipe()
	if err = errors.Join(err, gateway.Start()); err != nil {
		return "", "", nil, err
	}
	stop = func() { _, _ = gateway.Process.Kill(), gateway.Wait() }
	var ready struct{ URL string }
	if line, _ := bufio.NewReader(stdout).ReadBytes('\n'); json.Unmarshal(line, &ready) != nil {
		stop()
		return "", "", nil, errors.New("the gateway did not start")
	}
	return ready.URL, strings.TrimSpace(string(secret)), stop, nil
}
