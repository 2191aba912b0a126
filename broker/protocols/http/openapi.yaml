openapi: 3.1.0
info:
  title: Holler
  version: "1"
  description: |
    Publishing, event streams, work queues and administration over HTTP.

    Every GET also answers HEAD. A path that is not here gets 404, and a method that is not here
    gets 405 with `Allow`, both with an `Error`. Ids and seqs are decimal strings, because
    JavaScript's numbers cannot hold them all. Bytes that are not UTF-8 travel under the same key
    with `_base64` added.

    A `/` in a topic, a pattern or a queue's name may stay unescaped. It must be `%2F` at either
    end of the name, beside another `/`, and in a topic to publish to that ends in `/events`.

    Every route but the health checks and the files takes the parameter `namespace`. Without it, a
    request is in its user's first namespace.
servers:
  - url: http://localhost:4657
security:
  - basic: []
  - bearer: []
  - {}

paths:
  /v1/topics/{topic}:
    post:
      operationId: publish
      summary: Publish the body
      description: |
        Answers once the message is routed, and synced in every durable queue and history that
        takes it. `Content-Type` becomes the message's header `content-type`. Any other header NAME
        is given as the parameter `h.NAME`, or as the field `Holler-Header-NAME`. Each parameter
        below may be a field instead: `Holler-Delay`, `Holler-Id` and so on.
      parameters:
        - {name: topic, in: path, required: true, schema: {type: string}, example: orders.new}
        - {name: delay, in: query, schema: {type: string}, example: 30s, description: How long queues hold it back.}
        - {name: id, in: query, schema: {type: string}, description: Storage ignores a repeat of it.}
        - {name: key, in: query, schema: {type: string}, description: Jobs with one key run one at a time.}
        - {name: priority, in: query, schema: {type: integer, minimum: 0, maximum: 9}}
        - {name: require_queue, in: query, schema: {type: boolean}, description: Refuse it if no queue takes the topic.}
        - {name: outcome, in: query, schema: {type: boolean}, description: Say where it was stored.}
        - {name: reply, in: query, schema: {type: string}, description: The topic to answer on.}
      requestBody:
        content:
          "*/*": {}
      responses:
        "200":
          description: Accepted.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [published]
                properties:
                  published: {type: string, description: The topic.}
                  queues: {$ref: "#/components/schemas/Outcome/properties/queues"}
                  duplicate: {$ref: "#/components/schemas/Outcome/properties/duplicate"}
                  seq: {$ref: "#/components/schemas/Outcome/properties/seq"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLong"}
        "429": {$ref: "#/components/responses/Limit"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/batch:
    post:
      operationId: publishBatch
      summary: Publish up to 1,000 messages, in order
      description: |
        Each message is accepted or refused on its own. If the body is malformed, none is published.
        It may have 4 MiB.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [messages]
              properties:
                messages:
                  type: array
                  items:
                    type: object
                    additionalProperties: false
                    required: [topic]
                    oneOf: [{required: [payload]}, {required: [payload_base64]}]
                    properties:
                      topic: {type: string}
                      payload: {type: string}
                      payload_base64: {type: string}
                      headers:
                        oneOf:
                          - {type: object, additionalProperties: {type: [string, number, boolean]}}
                          - {$ref: "#/components/schemas/Message/properties/headers"}
                      reply: {type: string}
                      delay: {type: string, example: 30s}
                      id: {type: [string, integer]}
                      key: {type: [string, integer]}
                      priority: {type: integer, minimum: 0, maximum: 9}
                      require_queue: {type: boolean}
      responses:
        "200":
          description: All were accepted.
          content: &batchResults
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [refused, results]
                properties:
                  refused: {type: integer}
                  results:
                    type: array
                    description: One for each message.
                    items:
                      oneOf: [{$ref: "#/components/schemas/Outcome"}, {$ref: "#/components/schemas/Error"}]
        "207": {description: Some were refused., content: *batchResults}
        default: {$ref: "#/components/responses/Refused"}

  /v1/requests/{topic}:
    post:
      operationId: request
      summary: Publish the body, and wait for the first reply
      description: Headers are given as for a publish.
      parameters:
        - {name: topic, in: path, required: true, schema: {type: string}}
        - {name: timeout, in: query, schema: {type: string, default: 5s}}
      requestBody:
        content:
          "*/*": {}
      responses:
        "200":
          description: The reply.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                oneOf: [{required: [payload]}, {required: [payload_base64]}]
                properties:
                  payload: {type: string}
                  payload_base64: {type: string}
                  headers: {$ref: "#/components/schemas/Message/properties/headers"}
                  reply: {type: string}
        "502": {$ref: "#/components/responses/NoReply"}
        "503": {$ref: "#/components/responses/NoReply"}
        "504": {$ref: "#/components/responses/NoReply"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/topics/{pattern}/events:
    get:
      operationId: events
      summary: Follow a pattern as Server-Sent Events
      description: |
        The head of the answer comes once the subscription is in force. Each message is an unnamed
        event whose data is a `Message`, and whose id is its seq if it is kept. The event `gap`
        says that messages were missed here, and `end` why the stream stops; the data of both is
        an `Error`. An id with no data may end a replay, and says where to resume. A comment comes
        when nothing else has for a while. A stream never slows a publisher.

        With `Accept: text/event-stream`, as an EventSource sends it, a refusal that may pass (429
        or 503) comes as a stream instead, which has only `retry` and the event `end`.
      parameters:
        - {$ref: "#/components/parameters/access_token"}
        - {name: pattern, in: path, required: true, schema: {type: string}, example: orders.*, description: "Write # as %23."}
        - {name: after, in: query, schema: {$ref: "#/components/schemas/Id"}, description: Begin with the history after this seq.}
        - {name: last, in: query, schema: {type: integer, minimum: 0}, description: Begin with so many of each topic's history.}
        - {name: Last-Event-ID, in: header, schema: {$ref: "#/components/schemas/Id"}, description: As `after`; it overrides both.}
      responses:
        "200":
          description: The stream.
          content:
            text/event-stream: {}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/topics:
    get:
      operationId: listTopics
      summary: List the patterns that are subscribed to
      parameters:
        - {name: filter, in: query, schema: {type: string}, description: A pattern.}
        - {name: broker, in: query, schema: {type: string}, description: "`all`, or an id from /v1/brokers (monitor). The default is this broker."}
      responses:
        "200":
          description: Sorted by pattern.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [topics, omitted]
                properties:
                  topics:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [pattern, subscribers]
                      properties:
                        pattern: {type: string}
                        subscribers: {type: integer}
                  omitted: {type: integer, description: How many more there are.}
                  unanswered: {$ref: "#/components/schemas/Unanswered"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/connections:
    get:
      operationId: listConnections
      summary: List connections (monitor)
      parameters:
        - {name: broker, in: query, schema: {type: string}, description: "`all`, or an id from /v1/brokers (monitor). The default is this broker."}
      responses:
        "200":
          description: Those that hold up publishers come first, and then the largest backlogs.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [connections, omitted]
                properties:
                  connections: {type: array, items: {$ref: "#/components/schemas/Connection"}}
                  omitted: {type: integer, description: How many more there are.}
                  unanswered: {$ref: "#/components/schemas/Unanswered"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/connections/{id}:
    delete:
      operationId: kick
      summary: Close a connection (admin)
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
        - {name: broker, in: query, schema: {$ref: "#/components/schemas/Id"}, description: The broker that has the connection. The default is this one.}
      responses:
        "200":
          description: It is being closed.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [kicked]
                properties:
                  kicked: {$ref: "#/components/schemas/Id"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/queues:
    get:
      operationId: listQueues
      summary: List queues, and the rules for history
      responses:
        "200":
          description: The dead letters of a queue NAME are the queue NAME.dead.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [queues, history]
                properties:
                  queues: {type: array, items: {$ref: "#/components/schemas/Queue"}}
                  history: {type: array, items: {$ref: "#/components/schemas/HistoryRule"}}
        default: {$ref: "#/components/responses/Refused"}

  /v1/queues/{name}/jobs:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: peek
      summary: Show the next jobs or, with `state`, list jobs in pages
      parameters:
        - {name: count, in: query, schema: {type: integer, minimum: 1, maximum: 1000}, description: "10, or 20 for a page."}
        - {name: state, in: query, schema: {enum: [held, ready, blocked, delayed, dead, all]}, description: "`all` is the first four, in that order."}
        - {name: page, in: query, schema: {type: string}, description: "The `next` of the page before."}
      responses:
        "200":
          description: Fewer than asked for, if they are large. A dead letter's headers say why it is one.
          content:
            application/json:
              schema:
                oneOf:
                  - type: object
                    additionalProperties: false
                    required: [jobs]
                    properties:
                      jobs: {type: array, items: {$ref: "#/components/schemas/Message"}}
                  - type: object
                    additionalProperties: false
                    required: [jobs, next]
                    properties:
                      jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
                      next: {type: [string, "null"], description: "Null on the last page, which may have no jobs."}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Refused"}
    delete:
      operationId: purge
      summary: Delete the jobs that no consumer holds (manage)
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [purged]
                properties:
                  purged: {type: integer}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/queues/{name}/drop:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: dropQueue
      summary: Delete a queue, its jobs and its dead letters (manage)
      responses:
        "200": {$ref: "#/components/responses/QueueDone"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/queues/{name}/redrive:
    post:
      operationId: redrive
      summary: Move a queue's dead letters back into it
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, description: Without `.dead`.}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [redriven]
                properties:
                  redriven: {type: integer}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/queues/{name}/declare:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: declareQueue
      summary: Create a queue, or add a pattern to it
      parameters:
        - {name: pattern, in: query, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/attempts"}
        - {$ref: "#/components/parameters/backoff"}
        - {$ref: "#/components/parameters/deadline"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/ttl"}
        - {name: memory, in: query, schema: {type: boolean}, description: Not on disk.}
      responses:
        "200": {$ref: "#/components/responses/QueueDone"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/queues/{name}/settings:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: changeQueue
      summary: Change the settings that are given, and keep the jobs
      parameters:
        - {$ref: "#/components/parameters/attempts"}
        - {$ref: "#/components/parameters/backoff"}
        - {$ref: "#/components/parameters/deadline"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/ttl"}
      responses:
        "200": {$ref: "#/components/responses/QueueDone"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/queues/{name}/pause:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: pauseQueue
      summary: Stop handing out jobs, and go on taking new ones
      responses:
        "200": {$ref: "#/components/responses/QueueDone"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/queues/{name}/resume:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: resumeQueue
      summary: Hand out jobs again
      responses:
        "200": {$ref: "#/components/responses/QueueDone"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/queues/{name}/jobs/{job}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}, description: The job may also be in NAME.dead.}
      - {name: job, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    get:
      operationId: showJob
      summary: Show one job, with its whole payload
      responses:
        "200":
          description: The job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Refused"}
    delete:
      operationId: deleteJob
      summary: Delete one job that no consumer holds (manage)
      responses:
        "200": {$ref: "#/components/responses/JobDone"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/queues/{name}/jobs/{job}/retry:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}, description: The job may also be in NAME.dead.}
      - {name: job, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    post:
      operationId: retryJob
      summary: End a job's delay, or move a dead letter back with fresh attempts
      responses:
        "200": {$ref: "#/components/responses/JobDone"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/Limit"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/queues/{name}/consumers:
    get:
      operationId: listConsumers
      summary: List a queue's consumers, on all brokers
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: Up to 1,000 of each broker. Two readings of the totals give rates.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [consumers, omitted, totals]
                properties:
                  consumers: {type: array, items: {$ref: "#/components/schemas/Consumer"}}
                  omitted: {type: integer, description: How many more there are.}
                  totals: {$ref: "#/components/schemas/Totals", description: Of the whole queue. Each broker counts from its start.}
                  since_poll_ms: {type: integer, description: "Since the last claim, use of a receipt or AMQP `basic.get`, if there has been one."}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/queues/{name}/claim:
    post:
      operationId: claim
      summary: Take jobs, and wait for one if there is none
      description: |
        The jobs stay held when the connection closes, until they are settled with their receipts or
        their deadlines pass. Any broker of a cluster takes a receipt.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - {name: wait, in: query, schema: {type: string, default: 0s}, description: Up to 5m.}
        - {name: count, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 1}, description: At most so many.}
        - {name: deadline, in: query, schema: {type: string, example: 1m}, description: "In place of the queue's. Up to 1h."}
      responses:
        "200":
          description: The list is empty if no job came in time.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [jobs]
                properties:
                  jobs: {type: array, items: {$ref: "#/components/schemas/ClaimedJob"}}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/claims/{receipt}/ack:
    post:
      operationId: acknowledge
      summary: Say that a claimed job is done
      parameters:
        - {name: receipt, in: path, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Settled"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/claims/{receipt}/fail:
    post:
      operationId: fail
      summary: Give a claimed job back, with the body as the reason
      parameters:
        - {name: receipt, in: path, required: true, schema: {type: string}}
        - {name: delay, in: query, schema: {type: string, example: 30s}, description: "In place of the queue's back-off."}
        - {name: dead, in: query, schema: {type: boolean}, description: It becomes a dead letter.}
      requestBody:
        content:
          text/plain: {}
      responses:
        "200": {$ref: "#/components/responses/Settled"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/claims/{receipt}/renew:
    post:
      operationId: renew
      summary: Restart a claimed job's deadline
      parameters:
        - {name: receipt, in: path, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Settled"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/exchanges:
    get:
      operationId: listExchanges
      summary: List the exchanges that the caller may use
      responses:
        "200":
          description: Sorted by name, and without the default exchange.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [exchanges]
                properties:
                  exchanges: {type: array, items: {$ref: "#/components/schemas/Exchange"}}
        default: {$ref: "#/components/responses/Refused"}

  /v1/exchanges/{name}/bindings:
    get:
      operationId: listBindings
      summary: List what is bound to an exchange, as far as the caller may use it
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: Up to 1,000. The patterns of queues are bindings of amq.topic.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [bindings, omitted]
                properties:
                  bindings: {type: array, items: {$ref: "#/components/schemas/Binding"}}
                  omitted: {type: integer, description: How many more there are.}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/presence/{topic}:
    get:
      operationId: listSubscribers
      summary: List who is subscribed to a topic, on all brokers (presence)
      description: To follow their comings and goings, read the events of the topic `_presence.TOPIC`.
      parameters:
        - {name: topic, in: path, required: true, schema: {type: string}, example: orders.new}
      responses:
        "200":
          description: Up to 10,000 connections, sorted by name.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [subscribers, omitted, unanswered]
                properties:
                  subscribers:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [name, connection, client]
                      properties:
                        name: {type: string, description: "Its nick, its login or a label."}
                        connection: {type: string, description: Unique in the cluster.}
                        client: {type: string, description: What it calls itself. The broker does not vouch for this.}
                  omitted: {type: integer}
                  unanswered: {$ref: "#/components/schemas/Unanswered"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/traffic:
    get:
      operationId: listTraffic
      summary: List the 100 busiest topics (monitor)
      parameters:
        - {name: broker, in: query, schema: {type: string}, description: "`all`, or an id from /v1/brokers. The default is this broker."}
      responses:
        "200":
          description: What was published in the last 50 to 60 s, busiest first. Under load the figures are estimates.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [topics]
                properties:
                  topics:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [topic, messages, bytes]
                      properties:
                        topic: {type: string}
                        messages: {type: integer}
                        bytes: {type: integer, description: Of payloads.}
                  unanswered: {$ref: "#/components/schemas/Unanswered"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/stats/history:
    get:
      operationId: statsHistory
      summary: The figures for messages, bytes and connections over the last hour (admin)
      responses:
        "200":
          description: One sample for every 10 s since this broker's start, oldest first.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [samples]
                properties:
                  samples:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [age_ms, stats]
                      properties:
                        age_ms: {type: integer}
                        stats: {type: object, additionalProperties: {type: integer}}
        default: {$ref: "#/components/responses/Refused"}

  /v1/stats:
    get:
      operationId: stats
      summary: The figures of STATS (monitor)
      responses:
        "200":
          description: Each figure under its name.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: {type: integer}
                required: [connections, subscriptions, messages_in, messages_out, bytes_in, bytes_out,
                           storage_healthy, uptime_seconds]
        default: {$ref: "#/components/responses/Refused"}

  /v1/brokers:
    get:
      operationId: listBrokers
      summary: List the brokers of the cluster (monitor)
      responses:
        "200":
          description: This broker comes first, and then the others by name. Their figures are up to 2 s old.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [brokers]
                properties:
                  brokers: {type: array, items: {$ref: "#/components/schemas/Broker"}}
        default: {$ref: "#/components/responses/Refused"}

  /v1/me:
    get:
      operationId: me
      summary: Who the broker takes the caller for
      description: Needs no login, but refuses a wrong one.
      responses:
        "200":
          description: The caller.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [user, rights, namespace, namespaces, token_time_left_ms, login_required, release, ports]
                properties:
                  user: {type: [string, "null"], description: Null without a login.}
                  rights:
                    oneOf: [{$ref: "#/components/schemas/Rights"}, {type: "null"}]
                    description: Null while a login is required.
                  namespace: {type: [string, "null"], description: Where this request is. Null while a login is required.}
                  namespaces: {type: array, items: {type: string}, description: Those that it may choose.}
                  token_time_left_ms: {type: [integer, "null"], description: Null without a token.}
                  login_required: {type: boolean, description: This caller can do nothing until it logs in.}
                  release: {type: string}
                  ports:
                    description: The open ports, as the broker knows them. A proxy or a container may remap them.
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [service, port, tls]
                      properties:
                        service: {type: string, examples: [lines, frames, http]}
                        port: {type: integer}
                        tls: {type: boolean}
        default: {$ref: "#/components/responses/Refused"}

  /healthz:
    get:
      operationId: health
      summary: Whether the broker can do its work
      security: []
      responses:
        "200":
          description: It can.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [healthy]
                properties:
                  healthy: {const: true}
                  cluster_connected: {type: boolean, description: "Only in a cluster. While false, the broker serves its own clients alone."}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Refused"}

  /readyz:
    get:
      operationId: readiness
      summary: Whether a load balancer should send new clients here
      security: []
      parameters:
        - {name: draining, in: query, schema: {const: "404"}, description: "Makes a draining broker answer 404, for HAProxy's `disable-on-404`."}
      responses:
        "200":
          description: It should, even if storage or the cluster is away. With a shared store, only once that has first been reached.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [ready]
                properties:
                  ready: {const: true}
        default: {$ref: "#/components/responses/Refused"}

  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus (monitor)
      responses:
        "200":
          description: In the text format.
          content:
            text/plain: {}
        default: {$ref: "#/components/responses/Refused"}

  /ws:
    get:
      operationId: webSocket
      summary: The line protocol over WebSocket, a line in each text message
      description: Log in as for any request, or afterwards with AUTH.
      parameters:
        - {$ref: "#/components/parameters/access_token"}
      responses:
        "101": {description: Upgraded.}
        default: {$ref: "#/components/responses/Refused"}

  /openapi.yaml:
    get:
      operationId: openApi
      summary: This file
      security: []
      responses:
        "200":
          description: This file.
          content:
            application/yaml: {}
        default: {$ref: "#/components/responses/Refused"}

  /:
    get:
      operationId: console
      summary: The console, whose other files are beside it
      security: []
      responses:
        "200":
          description: The page.
          content:
            text/html: {}
        default: {$ref: "#/components/responses/Refused"}

components:
  securitySchemes:
    basic:
      type: http
      scheme: basic
      description: A request with `X-Requested-With` gets its 401 without `WWW-Authenticate`.
    bearer: {type: http, scheme: bearer, bearerFormat: JWT}

  parameters:
    access_token: {name: access_token, in: query, schema: {type: string}, description: "A token, for a browser that cannot set a field."}
    attempts: {name: attempts, in: query, schema: {type: integer, minimum: 1}}
    backoff: {name: backoff, in: query, schema: {type: string, example: 1s}}
    deadline: {name: deadline, in: query, schema: {type: string, example: 30m}}
    max: {name: max, in: query, schema: {type: integer}, description: "In a change, 0 removes the limit."}
    ttl: {name: ttl, in: query, schema: {type: string, example: 1d}, description: "In a change, 0s removes the limit."}

  responses:
    QueueDone:
      description: It is in effect, on all brokers of a cluster.
      content:
        application/json:
          schema: {type: object, additionalProperties: false, required: [queue], properties: {queue: {type: string}}}
    Settled:
      description: Done. An acknowledgement is synced.
      content:
        application/json:
          schema: {type: object, additionalProperties: false, required: [receipt], properties: {receipt: {type: string}}}
    JobDone:
      description: Done.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [job]
            properties: {job: {$ref: "#/components/schemas/Id"}}
    Refused:
      description: |
        What any request can get. 400: `syntax`, `bad-topic` or `wrong-protocol`. 401: `auth`.
        403: `denied`. 404: `not-found`. 408: `timeout`. 413 and 431: `too-long`. 426: `wrong-protocol`.
        429: `limit`. 503: `storage` or `shutting-down`.
      content: &error
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
    NotFound: {description: "`no-queue`, `no-job`, `not-kept` or `not-found`.", content: *error}
    Conflict: {description: "`conflict` or `locked`.", content: *error}
    TooLong: {description: "`too-long`.", content: *error}
    Limit: {description: "`queue-full` or `limit`.", content: *error}
    NoReply:
      description: |
        502: `responder`, with the text that the responder failed with. 503: `no-responders`,
        `storage` or `shutting-down`. 504: `timeout`.
      content: *error
    Unavailable: {description: "`storage` or `shutting-down`.", content: *error}

  schemas:
    Id: {type: string, pattern: "^[0-9]+$"}

    Error:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error:
          type: object
          additionalProperties: false
          required: [code, text]
          properties:
            code: {type: string, example: bad-topic, description: The same in every protocol.}
            text: {type: string, description: For people.}

    Message:
      type: object
      additionalProperties: false
      required: [topic]
      oneOf: [{required: [payload]}, {required: [payload_base64]}]
      properties:
        topic: {type: string}
        seq: {$ref: "#/components/schemas/Id"}
        attempts: {type: integer, description: "Of a job: how often it has been handed out."}
        from: {type: string, description: "In a room: who said it, as the broker knows it."}
        stored_at_ms: {type: integer, description: "From the history of a room: when it was said, since 1970."}
        reply: {type: string}
        headers:
          type: array
          description: Left out if there are none.
          items:
            type: object
            additionalProperties: false
            required: [name]
            oneOf: [{required: [value]}, {required: [value_base64]}]
            properties:
              name: {type: string}
              value: {type: string}
              value_base64: {type: string}
        payload: {type: string}
        payload_base64: {type: string}

    Broker:
      type: object
      additionalProperties: false
      required: [id, name, release, state, stats]
      properties:
        id: {$ref: "#/components/schemas/Id", description: It changes at each start.}
        name: {type: string, description: Its host name and line port.}
        release: {type: string}
        state: {enum: [serving, draining, silent], description: "A silent one has died, or it or this broker is cut off."}
        stats: {type: object, additionalProperties: {type: integer}, description: "Its /v1/stats, when it was last heard."}

    Unanswered:
      description: With the parameter `broker`, the brokers that are silent or did not answer within 2 s.
      type: array
      items: {$ref: "#/components/schemas/Id"}

    Connection:
      type: object
      additionalProperties: false
      required: [id, protocol, peer, name, user, age_seconds, subscriptions, backlog, holding_up, paused, broker]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        protocol: {type: string}
        peer: {type: string, description: "Its address, and its port unless a proxy left that out."}
        name: {type: string, description: What it calls itself; may be empty.}
        user: {type: string, description: Empty without a login.}
        age_seconds: {type: integer}
        subscriptions: {type: integer}
        backlog: {type: integer, description: Bytes that it has yet to read.}
        holding_up: {type: integer, description: How many publishers wait for it.}
        paused: {type: boolean, description: It waits for a subscriber.}
        broker: {$ref: "#/components/schemas/Id"}

    Queue:
      type: object
      additionalProperties: false
      required: [name, patterns, waiting, delayed, held, consumers, paused, oldest_age_ms, lifetime,
                 attempts, backoff_ms, deadline_ms, max, ttl_ms]
      properties:
        name: {type: string}
        patterns: {type: array, items: {type: string}}
        waiting: {type: integer}
        delayed: {type: integer}
        held: {type: integer}
        consumers: {type: integer}
        paused: {type: boolean}
        oldest_age_ms: {type: integer, description: Since its oldest job joined it; 0 if it has none.}
        lifetime: {enum: [durable, memory, temporary]}
        attempts: {type: integer, description: "0 is no limit, as it is for `max` and `ttl_ms`."}
        backoff_ms: {type: integer}
        deadline_ms: {type: integer}
        max: {type: integer}
        ttl_ms: {type: integer}

    Job:
      type: object
      description: A field that does not apply is left out.
      additionalProperties: false
      required: [id, queue, state, attempts, priority, age_ms, payload_size, message]
      properties:
        id: {$ref: "#/components/schemas/Id", description: "It lasts through retries, restarts and dead letters."}
        queue: {type: string}
        state: {enum: [held, ready, blocked, delayed, dead], description: A blocked job waits for an earlier one with its key.}
        attempts: {type: integer, description: "In this queue, including one that is under way."}
        priority: {type: integer}
        age_ms: {type: integer, description: Since it joined this queue.}
        due_in_ms: {type: integer}
        key: {type: string}
        key_base64: {type: string}
        behind: {$ref: "#/components/schemas/Id", description: The first job with its key.}
        holder: {type: string, description: Describes the connection that holds it.}
        last_error: {type: string}
        dead_reason: {enum: [attempts, ttl, rejected]}
        payload_size: {type: integer}
        message: {$ref: "#/components/schemas/Message", description: "In a list, it has only the first 256 bytes of its payload."}

    Outcome:
      type: object
      additionalProperties: false
      required: [queues, duplicate]
      properties:
        queues: {type: integer, description: How many have stored it.}
        duplicate: {type: boolean, description: "It repeats an id, and was not stored again."}
        seq: {$ref: "#/components/schemas/Id", description: If history keeps it.}

    ClaimedJob:
      type: object
      additionalProperties: false
      required: [receipt, id, attempt, deadline_ms, message]
      properties:
        receipt: {type: string, description: Names this delivery.}
        id: {$ref: "#/components/schemas/Id", description: "The job's lasting id."}
        attempt: {type: integer, description: From 1.}
        deadline_ms: {type: integer, description: From the claim or the last renewal.}
        message: {$ref: "#/components/schemas/Message"}

    Totals:
      type: object
      additionalProperties: false
      required: [delivered, acknowledged, failed]
      properties:
        delivered: {type: integer}
        acknowledged: {type: integer}
        failed: {type: integer, description: "Given back, rejected, or held past the deadline."}

    Consumer:
      type: object
      additionalProperties: false
      required: [id, holder, prefetch, held, priority, age_ms, totals]
      properties:
        id: {type: string}
        holder: {type: string, description: Describes its connection.}
        prefetch: {type: integer}
        held: {type: integer}
        priority: {type: integer}
        age_ms: {type: integer}
        totals: {$ref: "#/components/schemas/Totals"}

    Exchange:
      type: object
      additionalProperties: false
      required: [type, durable, auto_delete, internal, delays, bindings]
      properties:
        name: {type: string}
        name_base64: {type: string}
        type: {enum: [direct, fanout, topic, headers]}
        durable: {type: boolean}
        auto_delete: {type: boolean}
        internal: {type: boolean}
        delays: {type: boolean, description: It was declared as x-delayed-message.}
        alternate: {type: string}
        alternate_base64: {type: string}
        bindings: {type: integer}

    Binding:
      type: object
      additionalProperties: false
      required: [destination_type, arguments]
      properties:
        destination: {type: string}
        destination_base64: {type: string}
        destination_type: {enum: [queue, exchange]}
        key: {type: string}
        key_base64: {type: string}
        arguments:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name]
            properties:
              name: {type: string}
              value: {type: string}
              value_base64: {type: string}

    HistoryRule:
      type: object
      additionalProperties: false
      required: [pattern, count, age_ms]
      properties:
        pattern: {type: string}
        count: {type: integer}
        age_ms: {type: integer, description: 0 is no limit.}

    Rights:
      type: object
      additionalProperties: false
      required: [publish, subscribe, queues, manage, presence, deny, monitor, admin]
      properties:
        publish: {type: array, items: {type: string}}
        subscribe: {type: array, items: {type: string}}
        queues: {type: array, items: {type: string}}
        manage: {type: array, items: {type: string}}
        presence: {type: array, items: {type: string}}
        deny: {type: array, items: {type: string}}
        monitor: {type: boolean, description: True for an admin too.}
        admin: {type: boolean}
