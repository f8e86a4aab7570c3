components:
  schemas:
    Choice:
      additionalProperties: false
      properties:
        choice:
          description: Which of them, counting from 1.
          examples:
            - 2
          format: int64
          type: integer
        seq:
          description: The seq of the message that has the choices.
          examples:
            - 34
          format: int64
          minimum: 1
          type: integer
        user:
          description: The id of whoever chose.
          examples:
            - U0123456789
          maxLength: 256
          type: string
        userName:
          description: Their name, for the agent.
          examples:
            - dev
          maxLength: 256
          type: string
      required:
        - seq
        - choice
      type: object
    ErrorDetail:
      additionalProperties: false
      properties:
        location:
          description: Where the error occurred, e.g. 'body.items[3].tags' or 'path.thing-id'
          type: string
        message:
          description: Error message text
          type: string
        value:
          description: The value at the given location
      type: object
    ErrorModel:
      additionalProperties: false
      properties:
        detail:
          description: A human-readable explanation specific to this occurrence of the problem.
          examples:
            - Property foo is required but is missing.
          type: string
        errors:
          description: Optional list of individual error details
          items:
            $ref: "#/components/schemas/ErrorDetail"
          type:
            - array
            - "null"
        instance:
          description: A URI reference that identifies the specific occurrence of the problem.
          examples:
            - https://example.com/error-log/abc123
          format: uri
          type: string
        status:
          description: HTTP status code
          examples:
            - 400
          format: int64
          type: integer
        title:
          description: A short, human-readable summary of the problem type. This value should not change between occurrences of the error.
          examples:
            - Bad Request
          type: string
        type:
          default: about:blank
          description: A URI reference to human-readable documentation for the error.
          examples:
            - https://example.com/errors/example
          format: uri
          type: string
      type: object
    Event:
      additionalProperties: false
      properties:
        data:
          additionalProperties: {}
          description: Depends on the type and the backend.
          type: object
        id:
          description: The sandbox's id for the event.
          examples:
            - event-12
          type: string
        taskId:
          description: The promptId of the run that it belongs to.
          examples:
            - run-3
          type: string
        timestamp:
          description: In milliseconds since 1970.
          examples:
            - 1700000000000
          format: int64
          type: integer
        type:
          description: prompt, response, or another that the backend has.
          examples:
            - response
          type: string
      required:
        - id
        - type
        - timestamp
        - taskId
        - data
      type: object
    EventList:
      additionalProperties: false
      properties:
        events:
          description: Oldest first.
          items:
            $ref: "#/components/schemas/Event"
          type: array
        pageInfo:
          $ref: "#/components/schemas/PageInfo"
          description: How to get the next page.
      required:
        - events
        - pageInfo
      type: object
    File:
      additionalProperties: false
      properties:
        name:
          description: The file's name.
          examples:
            - report.pdf
          type: string
        sha256:
          description: The SHA-256 of its bytes, in hex.
          examples:
            - 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
          type: string
        size:
          description: In bytes.
          examples:
            - 48213
          format: int64
          type: integer
        title:
          description: The title that the agent gave it.
          examples:
            - Test report
          type: string
        url:
          description: The path from which to download it, with the API token.
          examples:
            - /api/threads/demo/files/34
          type: string
      required:
        - name
        - size
        - sha256
        - url
      type: object
    Fork:
      additionalProperties: false
      properties:
        threadId:
          description: The new thread's id. The default is a random one. Giving one makes a retry safe.
          examples:
            - demo-2
          type: string
        user:
          description: The id of whoever asks. A box counts against the user who started it.
          examples:
            - U0123456789
          maxLength: 256
          type: string
        userName:
          description: Their name.
          examples:
            - dev
          maxLength: 256
          type: string
      type: object
    Health:
      additionalProperties: false
      properties:
        ok:
          description: Always true.
          type: boolean
      required:
        - ok
      type: object
    Link:
      additionalProperties: false
      properties:
        readOnly:
          description: True for the thread's page. False for a desktop, which takes input.
          type: boolean
        url:
          description: Anyone who has it can use it, so treat it as a password.
          examples:
            - https://sark.example.com/watch?pass=AAAAAAAAAAc
          type: string
      required:
        - url
        - readOnly
      type: object
    Message:
      additionalProperties: false
      properties:
        attachments:
          description: The names of the files that came with it.
          items:
            type: string
          type: array
        bot:
          description: Whether the agent or sark wrote it.
          type: boolean
        broadcast:
          description: Whether the agent asked for it to show in the channel too.
          type: boolean
        choices:
          description: The answers that the agent offered with it.
          items:
            type: string
          type: array
        chosen:
          description: Which of them was chosen, counting from 1.
          format: int64
          type: integer
        createdAt:
          description: In milliseconds since 1970.
          examples:
            - 1700000000000
          format: int64
          type: integer
        dropped:
          description: True for a request that an interrupt cleared from the queue.
          type: boolean
        file:
          $ref: "#/components/schemas/File"
          description: What the agent uploaded with it.
        kind:
          description: "user: a request. context: said in the thread, but not to the agent. agent: an answer. notice: from sark. step: a tool call."
          enum:
            - user
            - context
            - agent
            - notice
            - step
          type: string
        metadata:
          additionalProperties: true
          description: What the sender passed with it.
          examples:
            - ticket: ENG-42
          type: object
        reactions:
          description: The emoji that the agent put on it.
          items:
            type: string
          type: array
        recovered:
          description: True for an answer that the agent did not post, and sark took from its log.
          type: boolean
        seq:
          description: Rises with each message in the thread, with gaps.
          examples:
            - 34
          format: int64
          type: integer
        text:
          description: Markdown, if the agent wrote it.
          examples:
            - All 96 tests pass.
          type: string
        tool:
          description: A step's tool.
          examples:
            - Bash
          type: string
        ts:
          description: sark's id for the message, which the MCP tools use.
          examples:
            - "12.000034"
          type: string
        turn:
          description: The turn that it asked for, or came from.
          format: int64
          type: integer
        user:
          description: The sender's id.
          examples:
            - U0123456789
          type: string
        userName:
          description: The sender's name.
          examples:
            - dev
          type: string
      required:
        - seq
        - ts
        - kind
        - bot
        - text
        - createdAt
      type: object
    MessageList:
      additionalProperties: false
      properties:
        count:
          description: How many are in this page.
          format: int64
          type: integer
        hasMore:
          description: Whether there are more. Ask again with the last seq as after.
          type: boolean
        messages:
          description: Oldest first.
          items:
            $ref: "#/components/schemas/Message"
          type: array
      required:
        - messages
        - count
        - hasMore
      type: object
    Outcome:
      additionalProperties: false
      properties:
        boxId:
          description: The sandbox that is archived.
          examples:
            - box-7f3a9c2e
          type: string
        detail:
          description: The same, in words.
          examples:
            - The sandbox is being archived.
          type: string
        ok:
          description: False if there was nothing to do.
          type: boolean
      required:
        - ok
        - detail
      type: object
    PageInfo:
      additionalProperties: false
      properties:
        hasMore:
          description: Whether there is more now.
          type: boolean
        nextCursor:
          description: The cursor for what comes after this page.
          examples:
            - 1700000042000000-7
          type:
            - string
            - "null"
      required:
        - nextCursor
        - hasMore
      type: object
    Prompt:
      additionalProperties: false
      properties:
        effort:
          description: The reasoning effort for the turn, if the agent and model have such a setting.
          examples:
            - high
          maxLength: 32
          type: string
        metadata:
          additionalProperties: true
          description: Passed to the agent with the message. At most 16 KiB, and 16 levels deep.
          examples:
            - ticket: ENG-42
          type: object
        profile:
          description: The profile for a new thread, from those that its channel allows. A thread keeps its profile.
          examples:
            - backend
          maxLength: 40
          type: string
        slack:
          $ref: "#/components/schemas/SlackThread"
          description: A Slack thread to answer in. The allowlist does not apply.
        text:
          description: "What to tell the agent: not blank, and at most 16,000 characters."
          examples:
            - Run the tests, and tell me what fails.
          type: string
        transport:
          description: Where a new thread is answered. The default is slack if slack is given, and otherwise memory, which only stores what is said.
          enum:
            - slack
            - memory
          type: string
        user:
          description: The sender's id. A box counts against the user who started it.
          examples:
            - U0123456789
          maxLength: 256
          type: string
        userName:
          description: The sender's name, for the agent.
          examples:
            - dev
          maxLength: 256
          type: string
      required:
        - text
      type: object
    PromptReceipt:
      additionalProperties: false
      properties:
        boxId:
          description: The thread's sandbox, if it has one yet.
          examples:
            - box-7f3a9c2e
          type: string
        duplicate:
          description: True if this Idempotency-Key or choice was seen before, and nothing new was stored.
          type: boolean
        queued:
          description: How many messages are waiting for a turn. It is 0 if this one went straight to the agent.
          format: int64
          type: integer
        seq:
          description: The message's seq. Its answers come after it.
          examples:
            - 34
          format: int64
          type: integer
        threadId:
          description: The thread's id.
          examples:
            - demo
          type: string
        turn:
          description: The number of the turn that takes the message.
          format: int64
          type: integer
      required:
        - threadId
        - queued
        - seq
        - turn
      type: object
    Prune:
      additionalProperties: false
      properties:
        cursor:
          description: The last batch's nextCursor.
          type: string
        dryRun:
          description: Only list them.
          type: boolean
        olderThanSeconds:
          description: Only threads that have been quiet for this long.
          examples:
            - 2592000
          format: int64
          maximum: 3153600000
          minimum: 1
          type: integer
        strays:
          description: Also destroy the self-hosted sandboxes that belong to no thread, and have been archived for that long.
          type: boolean
      required:
        - olderThanSeconds
      type: object
    PruneResult:
      additionalProperties: false
      properties:
        boxesLeft:
          description: How many of the sandboxes could not be destroyed yet. sark keeps trying.
          format: int64
          type: integer
        kept:
          description: How many old threads were kept, as they are in use or their sandbox is the template.
          format: int64
          type: integer
        pageInfo:
          $ref: "#/components/schemas/PageInfo"
          description: How to get the next page.
        strays:
          description: In the last batch, the old sandboxes that belong to no thread. They are destroyed only if the request says so.
          examples:
            - - bx_0c5d1f7e9a2b4c6d8e0f
          items:
            type: string
          type: array
        threads:
          description: Those that were destroyed, or in a dry run would be.
          items:
            $ref: "#/components/schemas/PrunedThread"
          type: array
      required:
        - threads
        - kept
        - strays
        - boxesLeft
        - pageInfo
      type: object
    PrunedThread:
      additionalProperties: false
      properties:
        boxId:
          description: Its sandbox.
          examples:
            - box-7f3a9c2e
          type: string
        deleted:
          description: Whether it had been deleted. A newer thread may have its id.
          type: boolean
        lastActivityAt:
          description: When a person last spoke or a turn last ended, in milliseconds since 1970.
          examples:
            - 1700000042000
          format: int64
          type: integer
        threadId:
          description: The thread's id.
          examples:
            - demo
          type: string
      required:
        - threadId
        - deleted
        - lastActivityAt
      type: object
    Receipt:
      additionalProperties: false
      properties:
        branch:
          description: The last branch that it pushed.
          examples:
            - sark/fix-export
          type: string
        durationMs:
          description: From openedAt to endedAt, once the turn has ended.
          format: int64
          type: integer
        hosts:
          description: The hosts that the sandbox reached, or tried to, during the turn.
          items:
            type: string
          type: array
        moreHosts:
          description: True if there were over 64 of either, and the later ones are left out.
          type: boolean
        pullRequest:
          description: The link to the last pull request that it opened or updated.
          examples:
            - https://github.com/example/app/pull/7
          type: string
        refusedHosts:
          description: The hosts that it was kept from.
          items:
            type: string
          type: array
        spend:
          $ref: "#/components/schemas/Spend"
          description: What its model calls came to.
      required:
        - spend
      type: object
    Rerun:
      additionalProperties: false
      properties:
        effort:
          description: The reasoning effort. The default is the last turn's.
          examples:
            - high
          maxLength: 32
          type: string
        turn:
          description: Re-run only if this is still the newest turn, which makes a retry safe.
          format: int64
          minimum: 0
          type: integer
        user:
          description: The id of whoever asks. A box counts against the user who started it.
          examples:
            - U0123456789
          maxLength: 256
          type: string
        userName:
          description: Their name.
          examples:
            - dev
          maxLength: 256
          type: string
      type: object
    Run:
      additionalProperties: false
      properties:
        agentPosts:
          description: How many messages and files the agent has posted in this turn.
          format: int64
          type: integer
        elapsedSeconds:
          description: How long the run has been going.
          format: int64
          type: integer
        promptId:
          description: The sandbox's id for the run. It is empty until the sandbox has taken it.
          examples:
            - run-3
          type: string
        status:
          description: running once the sandbox has taken it.
          enum:
            - queued
            - running
          type: string
      required:
        - promptId
        - status
        - agentPosts
        - elapsedSeconds
      type: object
    SlackThread:
      additionalProperties: false
      properties:
        channel:
          description: The channel's id.
          examples:
            - C0123456789
          pattern: ^[A-Za-z0-9_-]{1,64}$
          type: string
        channelName:
          description: The channel's name, for the agent.
          examples:
            - billing
          maxLength: 256
          type: string
        team:
          description: The workspace's id.
          examples:
            - T0123456789
          pattern: ^[A-Za-z0-9_-]{1,64}$
          type: string
        teamName:
          description: The workspace's name, for the agent.
          examples:
            - Example
          maxLength: 256
          type: string
        threadTs:
          description: The ts of the thread's first message.
          examples:
            - "1700000000.000100"
          pattern: ^[0-9]{1,12}\.[0-9]{1,9}$
          type: string
        triggerTs:
          description: The ts of the message to put reactions on.
          examples:
            - "1700000000.000200"
          pattern: ^[0-9]{1,12}\.[0-9]{1,9}$
          type: string
      required:
        - channel
        - threadTs
      type: object
    Spend:
      additionalProperties: false
      properties:
        cost:
          description: "The cost for people to read: an amount, or \"not metered\"."
          examples:
            - $0.42
          type: string
        costMicros:
          description: The cost in millionths of a dollar. It is left out, and never 0, when it is not metered.
          examples:
            - 421500
          format: int64
          type: integer
        estimatedCalls:
          description: How many are estimates, because they were cut off or are under way.
          format: int64
          type: integer
        metered:
          description: Whether sark knows the cost. It does not on Boat, or when a model has no price.
          type: boolean
        modelCalls:
          description: How many model calls sark passed on.
          format: int64
          type: integer
        pricedMicros:
          description: When there are such calls, the cost of all that did have a price.
          format: int64
          type: integer
        tokens:
          $ref: "#/components/schemas/Tokens"
          description: Left out when sark saw no model call.
        unpricedCalls:
          description: How many of them used something that has no price.
          format: int64
          type: integer
      required:
        - metered
        - cost
      type: object
    Status:
      additionalProperties: false
      properties:
        activeBoxes:
          description: How many sandboxes are active.
          format: int64
          type: integer
        paused:
          description: Whether new turns are held back.
          type: boolean
        running:
          description: How many have one that is running.
          format: int64
          type: integer
        waiting:
          description: How many threads have a turn that the agent does not have yet.
          format: int64
          type: integer
      required:
        - paused
        - waiting
        - running
        - activeBoxes
      type: object
    Thread:
      additionalProperties: false
      properties:
        boxId:
          description: The thread's sandbox.
          examples:
            - box-7f3a9c2e
          type:
            - string
            - "null"
        boxState:
          description: starting, running, archiving or archived, as sark last knew it.
          examples:
            - running
          type:
            - string
            - "null"
        delay:
          description: Why the thread is waiting, if that is for a slot, or for a pause or an outage to end.
          examples:
            - Waiting for a free sandbox.
          type: string
        exists:
          description: False for an id that no thread has. The other fields are then empty.
          type: boolean
        forkedFrom:
          description: The id of the thread that this one is a fork of.
          examples:
            - demo
          type: string
        lastActivityAt:
          description: When a person last spoke or a turn last ended, in milliseconds since 1970.
          examples:
            - 1700000042000
          format: int64
          type: integer
        lastError:
          description: What last went wrong. The next turn clears it.
          examples:
            - The command exited with status 1.
          type:
            - string
            - "null"
        mcpRegistered:
          description: Whether the sandbox has a current token.
          type: boolean
        messageCount:
          description: How many messages the thread has, not counting steps.
          format: int64
          type: integer
        phase:
          description: What the thread is doing.
          enum:
            - idle
            - paused
            - waiting_slot
            - starting_box
            - waiting_box
            - bootstrapping
            - running
          type: string
        profile:
          description: The thread's profile.
          examples:
            - default
          type: string
        prompt:
          description: The run, while the phase is running.
          oneOf:
            - $ref: "#/components/schemas/Run"
            - type: "null"
        queued:
          description: How many messages are waiting for a turn.
          format: int64
          type: integer
        threadId:
          description: The thread's id.
          examples:
            - demo
          type: string
        transport:
          description: Where the thread is answered.
          enum:
            - slack
            - memory
          type: string
        turn:
          $ref: "#/components/schemas/Turn"
          description: The newest turn.
      required:
        - threadId
        - exists
        - transport
        - boxId
        - boxState
        - mcpRegistered
        - phase
        - prompt
        - queued
        - lastError
        - lastActivityAt
        - messageCount
      type: object
    ThreadList:
      additionalProperties: false
      properties:
        pageInfo:
          $ref: "#/components/schemas/PageInfo"
          description: How to get the next page.
        threads:
          description: Most recently active first.
          items:
            $ref: "#/components/schemas/Thread"
          type: array
      required:
        - threads
        - pageInfo
      type: object
    Tokens:
      additionalProperties: false
      properties:
        cacheRead:
          description: Input that was read from the cache.
          format: int64
          type: integer
        cacheWrite:
          description: Input that was written to it.
          format: int64
          type: integer
        input:
          description: Input that was neither read from the cache nor written to it.
          format: int64
          type: integer
        output:
          description: Output, with reasoning.
          format: int64
          type: integer
      required:
        - input
        - output
        - cacheRead
        - cacheWrite
      type: object
    Turn:
      additionalProperties: false
      properties:
        activity:
          description: The agent's latest tool call, until the turn ends.
          examples:
            - "Bash: make test"
          type: string
        agentPosts:
          description: How many messages and files it posted.
          format: int64
          type: integer
        delay:
          description: Why the turn is waiting, if that is for a slot, or for a pause or an outage to end.
          examples:
            - Waiting for a free sandbox.
          type: string
        effort:
          description: The reasoning effort, if one was chosen.
          examples:
            - high
          type: string
        endedAt:
          description: When it ended.
          examples:
            - 1700000042000
          format: int64
          type: integer
        error:
          description: Why the turn failed, or why sark stopped it.
          examples:
            - The command exited with status 1.
          type: string
        number:
          description: Counts the thread's turns from 1.
          format: int64
          type: integer
        openedAt:
          description: When the turn was opened, in milliseconds since 1970.
          examples:
            - 1700000000000
          format: int64
          type: integer
        phase:
          description: The thread's phase, until the turn ends.
          examples:
            - running
          type: string
        promptId:
          description: The sandbox's id for the run.
          examples:
            - run-3
          type: string
        receipt:
          $ref: "#/components/schemas/Receipt"
          description: What it used and reached, so far.
        rerunOf:
          description: The turn whose messages this one runs again.
          format: int64
          type: integer
        startedAt:
          description: When the agent got it.
          examples:
            - 1700000000120
          format: int64
          type: integer
        status:
          description: queued until the agent has it. The last three are final.
          enum:
            - queued
            - running
            - finished
            - failed
            - interrupted
          type: string
        toolCalls:
          description: How many tool calls the agent made.
          format: int64
          type: integer
        user:
          description: The id of whoever asked for it.
          examples:
            - U0123456789
          type: string
        userName:
          description: Their name.
          examples:
            - dev
          type: string
      required:
        - number
        - status
        - toolCalls
        - agentPosts
        - openedAt
        - receipt
      type: object
    TurnList:
      additionalProperties: false
      properties:
        hasMore:
          description: Whether there are more. Ask again with the last number as after.
          type: boolean
        turns:
          description: Oldest first.
          items:
            $ref: "#/components/schemas/Turn"
          type: array
      required:
        - turns
        - hasMore
      type: object
    Usage:
      additionalProperties: false
      properties:
        from:
          description: The first day, in UTC.
          examples:
            - "2030-01-01"
          type: string
        rows:
          description: In order of day, and then dearest first.
          items:
            $ref: "#/components/schemas/UsageRow"
          type: array
        to:
          description: The last day.
          examples:
            - "2030-01-30"
          type: string
        total:
          $ref: "#/components/schemas/UsageRow"
          description: The sum of the rows.
      required:
        - from
        - to
        - rows
        - total
      type: object
    UsageRow:
      additionalProperties: false
      properties:
        channel:
          description: A Slack channel's id, or api for threads outside Slack.
          examples:
            - C0123456789
          type: string
        day:
          description: In UTC.
          examples:
            - "2030-01-15"
          type: string
        spend:
          $ref: "#/components/schemas/Spend"
          description: What the model calls came to.
        turns:
          description: How many turns made their first model call then.
          format: int64
          type: integer
        user:
          description: The id of whoever asked. It is left out for turns that name nobody.
          examples:
            - U0123456789
          type: string
      required:
        - turns
        - spend
      type: object
  securitySchemes:
    token:
      description: The API_TOKEN setting. It has all of the bot's authority.
      scheme: bearer
      type: http
info:
  description: |-
    sark gives each thread its own sandbox, and runs a coding agent in it.

    Send a message with `POST /api/threads/{id}/prompt`, then read the answer from the thread's stream or its messages.
    A thread id is any UTF-8 string of up to 512 bytes with no NUL, percent-encoded in the path. A Slack thread's is
    `{team}:{channel}:{thread_ts}`. Errors follow RFC 9457.
  license:
    identifier: MIT
    name: MIT
  title: sark
  version: "1"
openapi: 3.1.0
paths:
  /api/pause:
    post:
      description: Holds back new turns and sandboxes on every replica, also across restarts. Messages are still accepted, and running turns finish.
      operationId: pause
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Status"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Pause all new turns
      tags:
        - Service
  /api/prune:
    post:
      description: Destroys a batch of old threads for good, deleted ones too, with their transcripts and sandboxes. Threads that are in use, and the template's, are kept. Repeat with the cursor while hasMore is true.
      operationId: prune
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Prune"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PruneResult"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Destroy old threads
      tags:
        - Service
  /api/resume:
    post:
      description: Starts the turns that the pause held back.
      operationId: resume
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Status"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: End a pause
      tags:
        - Service
  /api/status:
    get:
      description: Says whether sark is paused, and how much is under way on all replicas.
      operationId: getStatus
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Status"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Get the installation's status
      tags:
        - Service
  /api/threads:
    get:
      description: Pages through the threads, most recently active first.
      operationId: listThreads
      parameters:
        - description: Only threads in this phase.
          explode: false
          in: query
          name: phase
          schema:
            description: Only threads in this phase.
            enum:
              - idle
              - paused
              - waiting_slot
              - starting_box
              - waiting_box
              - bootstrapping
              - running
            type: string
        - description: Only threads with this transport.
          explode: false
          in: query
          name: transport
          schema:
            description: Only threads with this transport.
            enum:
              - slack
              - memory
            type: string
        - description: Only threads whose id starts with this, such as a Slack team and channel.
          explode: false
          in: query
          name: prefix
          schema:
            description: Only threads whose id starts with this, such as a Slack team and channel.
            examples:
              - "T0123456789:C0123456789:"
            type: string
        - description: The last page's nextCursor.
          explode: false
          in: query
          name: cursor
          schema:
            description: The last page's nextCursor.
            type: string
        - description: The most threads to return, by default 50.
          explode: false
          in: query
          name: limit
          schema:
            description: The most threads to return, by default 50.
            format: int64
            maximum: 200
            minimum: 0
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ThreadList"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: List threads
      tags:
        - Threads
  /api/threads/{id}:
    delete:
      description: Stops any turn, retires the thread's tokens, and archives its sandbox, which is not destroyed. The id then starts afresh.
      operationId: deleteThread
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Outcome"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: End a thread
      tags:
        - Threads
    get:
      description: "Says how a thread and its sandbox stand. An unknown thread is no error: exists is false."
      operationId: getThread
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Thread"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Get a thread
      tags:
        - Threads
  /api/threads/{id}/archive:
    post:
      description: Stops any turn, and archives the sandbox without waiting for the idle timer. The next message resumes it on the same files.
      operationId: archive
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Outcome"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "404":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Not Found
        "409":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Conflict
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Archive the sandbox
      tags:
        - Controls
  /api/threads/{id}/choose:
    post:
      description: "Does what a click on one of a message's choices does: sends that choice as a message. The first answer stands. A repeat of it is a duplicate, and any other is refused."
      operationId: choose
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Choice"
        required: true
      responses:
        "202":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PromptReceipt"
          description: Accepted
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "404":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Not Found
        "409":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Conflict
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "429":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Too Many Requests
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Answer a question
      tags:
        - Threads
  /api/threads/{id}/events:
    get:
      description: Pages through the sandbox's own log, for debugging. Secrets are redacted.
      operationId: listEvents
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
        - description: The last page's nextCursor.
          explode: false
          in: query
          name: cursor
          schema:
            description: The last page's nextCursor.
            maxLength: 512
            type: string
        - description: Only these types, separated by commas.
          explode: false
          in: query
          name: type
          schema:
            description: Only these types, separated by commas.
            examples:
              - response
            maxLength: 512
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/EventList"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "502":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Gateway
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: List a sandbox's events
      tags:
        - Transcript
  /api/threads/{id}/files/{seq}:
    get:
      description: Returns a file that the agent uploaded, byte for byte.
      operationId: getFile
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
        - description: The seq of the message that has the file.
          in: path
          name: seq
          required: true
          schema:
            description: The seq of the message that has the file.
            examples:
              - 34
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/octet-stream:
              schema:
                contentMediaType: application/octet-stream
                format: binary
                type: string
          description: The file.
          headers:
            Content-Disposition:
              schema:
                description: Has the file's name.
                type: string
            Content-Length:
              schema:
                format: int64
                type: integer
            Content-Type:
              schema:
                type: string
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "404":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Not Found
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Download an upload
      tags:
        - Transcript
  /api/threads/{id}/fork:
    post:
      description: Makes a thread that starts from this one's files and conversation. The copy is taken when this thread's turn has ended. The new thread has the memory transport, and takes messages at once.
      operationId: fork
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Fork"
      responses:
        "202":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Thread"
          description: Accepted
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "404":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Not Found
        "409":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Conflict
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Fork a thread
      tags:
        - Controls
  /api/threads/{id}/interrupt:
    post:
      description: Clears the queue, and ends the turn and the agent's processes. The files are kept.
      operationId: interrupt
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
        - description: Stop only if this is the unfinished turn.
          explode: false
          in: query
          name: turn
          schema:
            description: Stop only if this is the unfinished turn.
            format: int64
            minimum: 0
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Outcome"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Stop the agent
      tags:
        - Controls
  /api/threads/{id}/messages:
    get:
      description: Pages through what people, the agent and sark have said, in Slack threads too.
      operationId: listMessages
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
        - description: Only messages whose seq is above this.
          explode: false
          in: query
          name: after
          schema:
            description: Only messages whose seq is above this.
            format: int64
            minimum: 0
            type: integer
        - description: Only these kinds, separated by commas. The default is all but step.
          explode: false
          in: query
          name: kind
          schema:
            description: Only these kinds, separated by commas. The default is all but step.
            items:
              enum:
                - user
                - context
                - agent
                - notice
                - step
              type: string
            type:
              - array
              - "null"
        - description: The most to return, by default 200. A page also ends after about 4 MiB of text.
          explode: false
          in: query
          name: limit
          schema:
            description: The most to return, by default 200. A page also ends after about 4 MiB of text.
            format: int64
            maximum: 1000
            minimum: 0
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/MessageList"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: List a thread's messages
      tags:
        - Transcript
  /api/threads/{id}/prompt:
    post:
      description: "Does what a mention does in Slack: stores the message, makes the thread and its sandbox if need be, and starts a turn. Messages that arrive during a run wait, 20 at most, and then go into one turn together."
      operationId: prompt
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
        - description: "Makes a retry safe: a thread takes each key once. At most 512 bytes."
          in: header
          name: Idempotency-Key
          schema:
            description: "Makes a retry safe: a thread takes each key once. At most 512 bytes."
            examples:
              - ticket-42-comment-7
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Prompt"
        required: true
      responses:
        "202":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PromptReceipt"
          description: Accepted
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "409":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Conflict
        "413":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Request Entity Too Large
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "429":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Too Many Requests
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Send a message
      tags:
        - Threads
  /api/threads/{id}/rerun:
    post:
      description: Starts a turn with the last one's messages, also if that failed or was stopped. It is refused while a turn is under way.
      operationId: rerun
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Rerun"
      responses:
        "202":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Turn"
          description: Accepted
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "404":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Not Found
        "409":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Conflict
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Run the last turn again
      tags:
        - Controls
  /api/threads/{id}/stream:
    get:
      description: "Sends the thread's messages and turns as server-sent events: those so far, then each as it is added or changed. A message or turn that changes comes again, whole. The stream waits for a thread that does not exist yet, and ends when the thread is deleted or the replica stops. Reconnect with Last-Event-ID to miss nothing."
      operationId: stream
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
        - description: The id of the last event received. It outranks after.
          in: header
          name: Last-Event-ID
          schema:
            description: The id of the last event received. It outranks after.
            examples:
              - 34
            format: int64
            minimum: 0
            type: integer
        - description: Only changes after this event id, or after the message with this seq.
          explode: false
          in: query
          name: after
          schema:
            description: Only changes after this event id, or after the message with this seq.
            format: int64
            minimum: 0
            type: integer
      responses:
        "200":
          content:
            text/event-stream:
              schema:
                description: Each oneOf object in the array represents one possible Server Sent Events (SSE) message, serialized as UTF-8 text according to the SSE specification.
                items:
                  oneOf:
                    - properties:
                        data:
                          $ref: "#/components/schemas/Message"
                        event:
                          const: message
                          description: The event name.
                          type: string
                        id:
                          description: The event ID.
                          oneOf:
                            - type: integer
                            - type: string
                        retry:
                          description: The retry time in milliseconds.
                          type: integer
                      required:
                        - data
                      title: Event message
                      type: object
                    - properties:
                        data:
                          $ref: "#/components/schemas/Turn"
                        event:
                          const: turn
                          description: The event name.
                          type: string
                        id:
                          description: The event ID.
                          oneOf:
                            - type: integer
                            - type: string
                        retry:
                          description: The retry time in milliseconds.
                          type: integer
                      required:
                        - data
                        - event
                      title: Event turn
                      type: object
                title: Server Sent Events
                type: array
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Follow a thread
      tags:
        - Transcript
  /api/threads/{id}/turns:
    get:
      description: Pages through the turns, with their outcomes and timings.
      operationId: listTurns
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
        - description: Only turns whose number is above this.
          explode: false
          in: query
          name: after
          schema:
            description: Only turns whose number is above this.
            format: int64
            maximum: 2000000000
            minimum: 0
            type: integer
        - description: The most to return, by default 200.
          explode: false
          in: query
          name: limit
          schema:
            description: The most to return, by default 200.
            format: int64
            maximum: 1000
            minimum: 0
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/TurnList"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: List a thread's turns
      tags:
        - Transcript
  /api/threads/{id}/watch:
    post:
      description: "Returns a secret link: on Boat to the sandbox's desktop, and otherwise to a read-only page of the thread, which works for an hour."
      operationId: watch
      parameters:
        - description: The thread's id.
          in: path
          name: id
          required: true
          schema:
            description: The thread's id.
            examples:
              - demo
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Link"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "404":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Not Found
        "409":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Conflict
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Get a link to watch the agent
      tags:
        - Controls
  /api/usage:
    get:
      description: Sums the model calls that have ended, also those of threads that were deleted or pruned. On Boat there are none, as sark cannot see them.
      operationId: getUsage
      parameters:
        - description: The first day, in UTC. The default makes 30 days.
          explode: false
          in: query
          name: from
          schema:
            description: The first day, in UTC. The default makes 30 days.
            examples:
              - "2030-01-01"
            type: string
        - description: The last day. The default is today.
          explode: false
          in: query
          name: to
          schema:
            description: The last day. The default is today.
            examples:
              - "2030-01-30"
            type: string
        - description: What to sum by, separated by commas. The default is all three.
          explode: false
          in: query
          name: by
          schema:
            description: What to sum by, separated by commas. The default is all three.
            items:
              enum:
                - day
                - user
                - channel
              type: string
            type:
              - array
              - "null"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Usage"
          description: OK
        "400":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Bad Request
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unauthorized
        "422":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Unprocessable Entity
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      security:
        - token: []
      summary: Sum tokens and cost
      tags:
        - Service
  /health:
    get:
      description: Answers 200 only while this replica can do its work. It needs no token.
      operationId: getHealth
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Health"
          description: OK
        "500":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Internal Server Error
        "503":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Service Unavailable
      summary: Check this replica
      tags:
        - Service
tags:
  - description: Start, find and end threads.
    name: Threads
  - description: Read what was said and done in a thread.
    name: Transcript
  - description: What the buttons do in Slack.
    name: Controls
  - description: Check and run sark itself.
    name: Service
