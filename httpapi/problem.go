package httpapi

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sark/sark/domain"
)

var statuses = map[domain.Code]int{
	domain.Invalid:      http.StatusBadRequest,
	domain.Unauthorized: http.StatusUnauthorized,
	domain.NotFound:     http.StatusNotFound,
	domain.Conflict:     http.StatusConflict,
	domain.TooLarge:     http.StatusRequestEntityTooLarge,
	domain.TooMany:      http.StatusTooManyRequests,
	domain.Unavailable:  http.StatusServiceUnavailable,
	domain.Unsure:       http.StatusBadGateway,
	domain.Permanent:    http.StatusBadGateway,
	domain.Internal:     http.StatusInternalServerError,
}

// StatusOf is the HTTP status for an error with this code.
func StatusOf(code domain.Code) int { return statuses[code] }

// asProblem is the one place where a domain error becomes an HTTP one.
func asProblem(err error) error {
	e := domain.Classify(err)
	problem := huma.NewError(statuses[e.Code], e.Message)
	if e.RetryAfter <= 0 {
		return problem
	}
	return huma.ErrorWithHeaders(problem, http.Header{"Retry-After": {strconv.Itoa(int(math.Ceil(e.RetryAfter.Seconds())))}})
}

// problem also logs what the caller is not told.
func (a *api) problem(ctx context.Context, operation string, err error) error {
	code := domain.CodeOf(err)
	if statuses[code] >= http.StatusInternalServerError && ctx.Err() == nil {
		a.Logger.ErrorContext(ctx, "request failed", "operation", operation, "error", err)
	}
	if code == domain.Internal && !a.Service.Healthy() {
		err = domain.Errorf(domain.Unavailable, "sark cannot reach its database. Try again.")
	}
	return asProblem(err)
}

// writeProblem answers a request that never reaches an operation.
func writeProblem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.ErrorModel{Title: http.StatusText(status), Status: status, Detail: detail}) //nolint:errchkjson // The caller has gone.
}

const maxErrorDetails = 10

// dropEchoes keeps a validation error small: Huma would send back each bad value, and the body with it.
func dropEchoes(_ huma.Context, _ string, v any) (any, error) {
	if problem, ok := v.(*huma.ErrorModel); ok {
		if len(problem.Errors) > 1 && problem.Status == http.StatusBadRequest {
			// A resolver also judges a body that could not be read, whose text then seems blank.
			problem.Errors = slices.DeleteFunc(problem.Errors, func(d *huma.ErrorDetail) bool { return d.Location == "" })
		}
		problem.Errors = problem.Errors[:min(len(problem.Errors), maxErrorDetails)]
		for _, detail := range problem.Errors {
			detail.Value, detail.Location, detail.Message = nil, domain.Line(detail.Location, 100), domain.Line(detail.Message, 300)
		}
		if problem.Detail == "validation failed" && len(problem.Errors) > 0 {
			problem.Detail = problem.Errors[0].Location + ": " + problem.Errors[0].Message
			if problem.Errors[0].Location == "" {
				problem.Detail = problem.Errors[0].Message
			}
		}
	}
	return v, nil
}
