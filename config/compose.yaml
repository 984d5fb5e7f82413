# Redis with Heatsink in front of it. From the repository's root:
#   docker compose -f config/compose.yaml up --build --detach
#   redis-cli -p 6380 GET celebrity
#   docker compose -f config/compose.yaml exec heatsink heatsink top
services:
  redis:
    image: redis:8-alpine

  heatsink:
    build: ..
    environment:
      HEATSINK_UPSTREAM: redis://redis:6379
      # The dashboard asks for it. Without one, a token is generated, which commands in the container find.
      HEATSINK_ADMIN_TOKEN: ${HEATSINK_ADMIN_TOKEN:-}
    ports:
      # On the host's loopback only, because this Redis has no password.
      - 127.0.0.1:6380:6380
      - 127.0.0.1:9380:9380
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9380/readyz"]
      interval: 5s
    depends_on: [redis]
    read_only: true
    tmpfs: ["/home/node:uid=1000,gid=1000"]
    cap_drop: [ALL]
    restart: unless-stopped
