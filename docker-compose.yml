# `docker compose up`, then `telnet localhost 4655`, or open http://localhost:4657.
# HOLLER_PORT, HOLLER_FRAME_PORT, HOLLER_HTTP_PORT and HOLLER_AMQP_PORT choose other ports on the host.
services:
  holler:
    build:
      context: .
      args:
        BASE_IMAGE: ${HOLLER_BASE_IMAGE:-debian:12-slim}
    environment:
      HOLLER_AMQP_PORT: "5672"
      # Anyone who reaches a port may connect, so they are published on the host's loopback only.
      HOLLER_ALLOW_ANONYMOUS: "true"
      # For users and TLS, put this in place of the line above, and mount the directory below.
      # HOLLER_CONFIG: /etc/holler/holler.toml
    ports:
      - "127.0.0.1:${HOLLER_PORT:-4655}:4655"
      - "127.0.0.1:${HOLLER_FRAME_PORT:-4656}:4656"
      - "127.0.0.1:${HOLLER_HTTP_PORT:-4657}:4657"
      - "127.0.0.1:${HOLLER_AMQP_PORT:-5672}:5672"
    volumes:
      - data:/var/lib/holler
      # - ./secure:/etc/holler:ro
    # No `ulimits`: hollerd raises its descriptor limit to all that the engine grants. A number here
    # would lower that on most hosts, and keep the container from starting on those that have less.
    restart: unless-stopped
    # Longer than the 5 seconds that hollerd may take to flush.
    stop_grace_period: 10s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

# Queues and history. They outlast `docker compose down`, unless it is given --volumes.
volumes:
  data:
