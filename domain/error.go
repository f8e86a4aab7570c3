package domain

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// A Code says what the receiver of an error should do about it.
type Code string

// Codes for a request that sark turns down.
const (
	Invalid      Code = "invalid"
	Unauthorized Code = "unauthorized"
	NotFound     Code = "not_found"
	Conflict     Code = "conflict"
	TooLarge     Code = "too_large"
	TooMany      Code = "too_many"
)

// Codes for a call that sark made to something else.
const (
	// Unavailable means that the call had no effect and may work later.
	Unavailable Code = "unavailable"
	// Unsure means that the call may have taken effect. Look before repeating it.
	Unsure Code = "unsure"
	// Permanent means that the call had no effect, and that repeating it cannot help.
	Permanent Code = "permanent"
	// Internal is the code of every error that nobody classified.
	Internal Code = "internal"
)

// An Error is a failure classified where it arose.
type Error struct {
	Code Code
	// Message is written for users. It never quotes an upstream reply.
	Message string
	// RetryAfter is how long the other side asked us to wait, if it did.
	RetryAfter time.Duration
	// Tries, if set, is how often a passing failure is met before it counts as lasting. Verdict then
	// takes the place of Message.
	Tries   int
	Verdict string
	// Cause is for the log alone.
	Cause error
}

// Errorf returns an error whose formatted message is safe to show to users.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Because returns a copy of e that carries cause.
func (e *Error) Because(cause error) *Error {
	c := *e
	c.Cause = cause
	return &c
}

// After returns a copy of e that asks for a wait before the next try.
func (e *Error) After(wait time.Duration) *Error {
	c := *e
	c.RetryAfter = wait
	return &c
}

// AtMost returns a copy of e for a fault of one box, which waiting may never mend.
func (e *Error) AtMost(tries int, verdict string) *Error {
	c := *e
	c.Tries, c.Verdict = tries, verdict
	return &c
}

// Final is what users are told when nobody will try again.
func (e *Error) Final() string { return cmp.Or(e.Verdict, e.Message) }

// Passing reports whether the call that failed may work later.
func (e *Error) Passing() bool { return e.Code == Unavailable || e.Code == Unsure }

func (e *Error) Error() string {
	if e.Cause == nil {
		return e.Message
	}
	return e.Message + " (" + e.Cause.Error() + ")"
}

func (e *Error) Unwrap() error { return e.Cause }

// Classify returns the outermost *Error in err's chain, or an Internal one that hides err's text.
func Classify(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: Internal, Message: "Something went wrong inside sark. Its log has the details.", Cause: err}
}

// CodeOf returns err's code, or "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return Classify(err).Code
}

// Passing reports whether err is a failure that may be over later.
func Passing(err error) bool { return err != nil && Classify(err).Passing() }
