package jobs

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"github.com/sark/sark/domain"
)

// A kind is one kind of River job.
type kind struct {
	name  string
	queue string
	lane  domain.LaneID
}

// Waiting on a boot or on a run must never hold up a prompt, so each has a queue of its own.
const (
	stepQueue      = "steps"
	bootQueue      = "boot"
	watchQueue     = "watch"
	interruptQueue = "interrupt"
	deliverQueue   = "deliver"
	statusQueue    = "status"
)

var (
	forkJob      = kind{"fork", stepQueue, domain.StepLane}
	bootstrapJob = kind{"bootstrap", bootQueue, domain.StepLane}
	drainJob     = kind{"drain", stepQueue, domain.StepLane}
	promptJob    = kind{"prompt", stepQueue, domain.StepLane}
	watchdogJob  = kind{"watchdog-poll", watchQueue, domain.StepLane}
	archiveJob   = kind{"idle-archive", watchQueue, domain.StepLane}
	interruptJob = kind{"interrupt", interruptQueue, domain.InterruptLane}
	deliverJob   = kind{"deliver", deliverQueue, domain.DeliverLane}
	statusJob    = kind{"deliver-status", statusQueue, domain.StatusLane}
)

// A boot holds two connections to Boat for seconds, and no plan of Boat's starts more than 270 boxes a minute.
var queueWorkers = map[string]int{stepQueue: 1000, bootQueue: 200, watchQueue: 1000, interruptQueue: 200}

// A call does one step's work outside any transaction, on a copy of the thread, and returns how to record
// it. A record that comes with an error is applied before the error is.
type call func(s *Service, ctx context.Context, j *job, t *domain.Thread) (record, error)

// A record applies a call's result to the thread, which may have changed in the meantime.
type record func(c *change) error

// An action says which job is inserted for a step, and what that job calls.
type action struct {
	kind kind
	// call is nil for a step that only changes the row, and needs a job only to wait for its time.
	call call
	// finishes lets the call end before a shutdown, where cutting it off would leave its outcome unknown.
	finishes bool
}

// actions is filled in init, since its calls lead back to it.
var actions map[domain.Action]action

func init() {
	actions = map[domain.Action]action{
		domain.DoSeal:         {kind: forkJob},
		domain.DoLend:         {kind: forkJob, call: (*Service).lend},
		domain.DoClaimSlot:    {kind: forkJob},
		domain.DoGiveUpSlot:   {kind: forkJob},
		domain.DoStart:        {kind: forkJob, call: (*Service).start},
		domain.DoRegister:     {kind: bootstrapJob, call: (*Service).register},
		domain.DoDrain:        {kind: drainJob},
		domain.DoFetch:        {kind: drainJob, call: (*Service).fetch},
		domain.DoBeginSend:    {kind: promptJob},
		domain.DoSend:         {kind: promptJob, call: (*Service).send, finishes: true},
		domain.DoPoll:         {kind: watchdogJob, call: (*Service).poll},
		domain.DoEnforceCap:   {kind: watchdogJob},
		domain.DoAbandon:      {kind: watchdogJob},
		domain.DoBeginArchive: {kind: archiveJob},
		domain.DoArchive:      {kind: archiveJob, call: (*Service).archive},
		domain.DoInterrupt:    {kind: interruptJob, call: (*Service).interrupt, finishes: true},
		domain.DoDeliver:      {kind: deliverJob, call: (*Service).deliver, finishes: true},
		domain.DoShowStatus:   {kind: statusJob, call: (*Service).showStatus, finishes: true},
	}
}

// args are every job's arguments. The row is the truth, so they only say which one to read. No two jobs
// have the same, as a generation is handed out under the thread's lock.
type args struct {
	Thread string `json:"thread"`
	Key    int64  `json:"key"`
	Gen    int64  `json:"gen"`
	kind   string
}

func (a args) Kind() string { return a.kind }

type worker struct {
	river.WorkerDefaults[args]
	service *Service
	kind    kind
}

func (w *worker) Work(ctx context.Context, row *river.Job[args]) error {
	return w.service.work(ctx, w.kind, row)
}

// NextRetry is for a job that could not reach the database. A failed call is recorded, and is no job error.
func (w *worker) NextRetry(*river.Job[args]) time.Time { return time.Now().Add(500 * time.Millisecond) }

const (
	// softStop is how long a shutdown waits for calls that finish.
	softStop = 10 * time.Second
	// jobRetention keeps finished jobs long enough to be looked at. The turns are the lasting record.
	jobRetention = 10 * time.Minute
)

func (s *Service) makeRiverClients() (err error) {
	driver := riverpgxv5.New(s.Store.Pool())
	logger := slog.New(warningsOnly{s.Logger.Handler()})
	// The cooldown also limits River's own NOTIFY, which signals.kick replaces. The hook makes a timed job
	// fetchable at its time, where River would wait for its leader's scheduler.
	s.inserter, err = river.NewClient(driver, &river.Config{
		Logger: logger, FetchCooldown: 24 * time.Hour, FetchPollInterval: 24 * time.Hour,
		Hooks: []rivertype.Hook{river.HookInsertBeginFunc(func(_ context.Context, p *rivertype.JobInsertParams) error {
			p.State = rivertype.JobStateAvailable
			return nil
		})},
	})
	if err != nil {
		return err
	}
	workers, added := river.NewWorkers(), map[kind]bool{}
	for _, a := range actions {
		if !added[a.kind] {
			added[a.kind] = true
			river.AddWorkerArgs(workers, args{kind: a.kind.name}, &worker{service: s, kind: a.kind})
		}
	}
	queues := map[string]river.QueueConfig{}
	for name, n := range queueWorkers {
		queues[name] = river.QueueConfig{MaxWorkers: n}
	}
	if s.Chat != nil {
		queues[deliverQueue], queues[statusQueue] = river.QueueConfig{MaxWorkers: 1000}, river.QueueConfig{MaxWorkers: 100}
	}
	s.river, err = river.NewClient(driver, &river.Config{
		ID: s.replica.id, Logger: logger, Workers: workers, Queues: queues,
		FetchCooldown: 5 * time.Millisecond, FetchPollInterval: time.Second,
		JobTimeout: maxJobAge + callTimeout + time.Minute, RescueStuckJobsAfter: 5 * time.Minute, SoftStopTimeout: softStop,
		CompletedJobRetentionPeriod: jobRetention, CancelledJobRetentionPeriod: jobRetention,
	})
	return err
}

// warningsOnly drops River's routine reports.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

// Handle also drops River's complaints about its own calls that a shutdown cancelled.
func (h warningsOnly) Handle(ctx context.Context, r slog.Record) error {
	for a := range r.Attrs {
		if strings.HasSuffix(a.Value.String(), context.Canceled.Error()) {
			return nil
		}
	}
	return h.Handler.Handle(ctx, r)
}
