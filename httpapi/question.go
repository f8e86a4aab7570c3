package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sark/sark/domain"
)

// A Choice answers a question.
type Choice struct {
	Seq      int64  `json:"seq" minimum:"1" doc:"The seq of the message that has the choices." example:"34"`
	Choice   int    `json:"choice" doc:"Which of them, counting from 1." example:"2"`
	User     string `json:"user,omitempty" maxLength:"256" doc:"The id of whoever chose." example:"U0123456789"`
	UserName string `json:"userName,omitempty" maxLength:"256" doc:"Their name, for the agent." example:"dev"`
}

type chooseInput struct {
	ThreadPath
	Body Choice
}

func (a *api) addChoose() {
	route(a, huma.Operation{
		OperationID: "choose", Method: http.MethodPost, Path: "/api/threads/{id}/choose", Tags: []string{"Threads"},
		Summary: "Answer a question", DefaultStatus: http.StatusAccepted,
		Description: "Does what a click on one of a message's choices does: sends that choice as a message. " +
			"The first answer stands. A repeat of it is a duplicate, and any other is refused.",
		Errors: []int{http.StatusNotFound, http.StatusConflict, http.StatusTooManyRequests},
	}, a.choose)
}

func (a *api) choose(ctx context.Context, in *chooseInput) (PromptReceipt, error) {
	t, err := a.Service.Thread(ctx, in.ID)
	if err != nil {
		return PromptReceipt{}, err
	}
	accepted, err := a.Service.Choose(ctx, t.Key, in.Body.Seq, in.Body.Choice, domain.Person{ID: in.Body.User, Name: in.Body.UserName})
	if err != nil {
		return PromptReceipt{}, err
	}
	return showAccepted(accepted), nil
}
