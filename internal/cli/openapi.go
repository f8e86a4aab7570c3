package cli

import (
	"os"

	"github.com/sark/sark/httpapi"
)

type openAPICommand struct{}

func (openAPICommand) Run() error {
	description, err := httpapi.OpenAPI()
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(description)
	return err
}
