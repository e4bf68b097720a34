# reidd beside Frigate and Mosquitto. docs/install.md has the steps.
services:
  reidd:
    build:
      context: ../..
      dockerfile: packaging/Dockerfile
    image: reidd
    restart: unless-stopped
    depends_on: [frigate, mosquitto]
    # The console has no TLS until cams.toml gives it a certificate, so only this host is let in.
    ports: ["127.0.0.1:7343:7343"]
    volumes:
      - ./reidd:/etc/reidd:ro
      - reidd:/var/lib/reidd
    # Erasure could not reach events in Docker's log, so they are dropped, and the log has only reidd's own.
    entrypoint: [sh, -c, 'exec reidd "$$@" >/dev/null', reidd]
    command: [--cameras, /etc/reidd/cams.toml, --listen, "0.0.0.0:7343"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s

  frigate:
    image: ghcr.io/blakeblackshear/frigate:stable
    restart: unless-stopped
    shm_size: 512mb
    ports: ["8971:8971"]
    volumes:
      - ./frigate:/config
      - frigate:/media/frigate

  # It takes no login, so it has no port outside this project's network.
  mosquitto:
    image: docker.io/library/eclipse-mosquitto:2
    restart: unless-stopped
    volumes:
      - ./mosquitto:/mosquitto/config:ro

volumes:
  reidd:
  frigate:
