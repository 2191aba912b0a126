# `docker compose up`, then `telnet localhost 4655`, or open http://localhost:4657.
# `docker compose up haproxy` starts a cluster of three brokers instead, on ports 4755 and 4757.
# docs/operations.md and docs/cluster.md list the variables.

x-confined: &confined
  # No `ulimits`: hollerd raises its file descriptor limit to the most that Docker allows. A fixed
  # number would lower that on most hosts, and stop the container from starting on hosts that allow less.
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-build: &build
  context: .
  args:
    BASE_IMAGE: ${HOLLER_BASE_IMAGE:-debian:12-slim}

x-member: &member
  <<: *confined
  profiles: [cluster]
  # holler1 builds this image for all three brokers.
  image: ${HOLLER_IMAGE:-holler:local}
  pull_policy: never
  environment:
    HOLLER_AMQP_PORT: "5672"
    HOLLER_ALLOW_ANONYMOUS: "true"
    HOLLER_CLUSTER: valkey://default:${HOLLER_ENGINE_PASSWORD:-holler}@valkey:6379
    HOLLER_STORE: postgres://holler:${HOLLER_ENGINE_PASSWORD:-holler}@postgres/holler
    HOLLER_TRUSTED_PROXIES: ${HOLLER_SUBNET:-10.46.55}.2
    HOLLER_DRAIN_TIME: 2s
  # Docker may not answer a lookup of a container that is down. By default that holds a broker up for
  # 5 s, and if the others are back at Valkey meanwhile, they take it for dead.
  dns_opt: ["timeout:1", "attempts:1"]
  depends_on:
    valkey: {condition: service_healthy}
    postgres: {condition: service_healthy}
  # Longer than the slowest stop: 2 s to drain, 5 s to flush its output, 2 s for held jobs, 5 s to
  # hand its queues in memory over, and 3 s for Valkey to take its last messages.
  stop_grace_period: 20s

x-often: &often
  interval: 2s
  timeout: 3s
  retries: 5
  start_period: 1m

services:
  holler:
    <<: *confined
    build: *build
    environment:
      HOLLER_AMQP_PORT: "5672"
      # No login is needed, so the ports are published on the host's loopback only.
      HOLLER_ALLOW_ANONYMOUS: "true"
      # For users and TLS, replace the line above with HOLLER_CONFIG, and uncomment the ./secure volume.
      # Passwords without TLS also need HOLLER_ALLOW_PLAINTEXT_LOGINS: "true", because the broker
      # cannot see that its ports are published on loopback only.
      # HOLLER_CONFIG: /etc/holler/holler.toml
    ports:
      - "127.0.0.1:${HOLLER_PORT:-4655}:4655"
      - "127.0.0.1:${HOLLER_FRAME_PORT:-4656}:4656"
      - "127.0.0.1:${HOLLER_HTTP_PORT:-4657}:4657"
      - "127.0.0.1:${HOLLER_AMQP_PORT:-5672}:5672"
    volumes:
      - data:/var/lib/holler
      # - ./secure:/etc/holler:ro
    # Longer than the 5 seconds that hollerd may take to flush its output.
    stop_grace_period: 10s

  holler1:
    <<: *member
    hostname: holler1
    build: *build
    networks:
      engines: {}
      front: {ipv4_address: "${HOLLER_SUBNET:-10.46.55}.11"}

  holler2:
    <<: *member
    hostname: holler2
    networks:
      engines: {}
      front: {ipv4_address: "${HOLLER_SUBNET:-10.46.55}.12"}

  holler3:
    <<: *member
    hostname: holler3
    networks:
      engines: {}
      front: {ipv4_address: "${HOLLER_SUBNET:-10.46.55}.13"}

  haproxy:
    <<: *confined
    profiles: [cluster]
    image: ${HOLLER_HAPROXY_IMAGE:-haproxy:3.2}
    environment:
      HOLLER_SUBNET: ${HOLLER_SUBNET:-10.46.55}
    volumes:
      - ./broker/app/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    ports:
      - "127.0.0.1:${HOLLER_CLUSTER_PORT:-4755}:4655"
      - "127.0.0.1:${HOLLER_CLUSTER_FRAME_PORT:-4756}:4656"
      - "127.0.0.1:${HOLLER_CLUSTER_HTTP_PORT:-4757}:4657"
      - "127.0.0.1:${HOLLER_CLUSTER_AMQP_PORT:-5772}:5672"
    networks:
      default: {}
      front: {ipv4_address: "${HOLLER_SUBNET:-10.46.55}.2"}
    depends_on: [holler1, holler2, holler3]
    # With the image's default stop signal, HAProxy waits for every client to disconnect.
    stop_signal: SIGTERM
    healthcheck:
      <<: *often
      # The image has no HTTP client.
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/8404 && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && grep -q '^HTTP/... 200' <&3

  valkey:
    profiles: [cluster]
    image: ${HOLLER_VALKEY_IMAGE:-valkey/valkey:9}
    command: [valkey-server, --requirepass, "${HOLLER_ENGINE_PASSWORD:-holler}"]
    volumes:
      - valkey:/data
    networks: [engines]
    restart: unless-stopped
    healthcheck:
      <<: *often
      test: valkey-cli --no-auth-warning -a '${HOLLER_ENGINE_PASSWORD:-holler}' ping | grep -qx PONG

  postgres:
    profiles: [cluster]
    image: ${HOLLER_POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_USER: holler
      POSTGRES_PASSWORD: ${HOLLER_ENGINE_PASSWORD:-holler}
      # Set explicitly, because the image's default path changes in version 18.
      PGDATA: /var/lib/postgresql/data
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [engines]
    restart: unless-stopped
    healthcheck:
      <<: *often
      # Check over TCP, because the temporary server that initializes a new database does not listen on it.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, holler]

# Both networks are internal to the host. `engines` connects the brokers to Valkey and PostgreSQL.
# Addresses on `front` are fixed so that the brokers can accept PROXY headers from HAProxy only.
networks:
  engines:
    internal: true
  front:
    internal: true
    ipam:
      config:
        - subnet: ${HOLLER_SUBNET:-10.46.55}.0/24

# These survive `docker compose down`, unless it is given --volumes.
volumes:
  data:
  postgres:
  valkey:
