# A hub and one follower on one machine. First make a token for each role, in this directory:
#   mkdir -m 700 secrets && for role in admin follow serve; do openssl rand -hex 32 > secrets/$role; done
# They talk in plain text, on a network that never leaves the machine. Use TLS on any other.
services:
  hub:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: ["serve", "--listen=0.0.0.0:50051", "--plaintext", "--admin-tokens=/run/secrets/admin", "--follow-tokens=/run/secrets/follow", "--retain-for=400d", "--retain-size=20GiB"]
    ports: ["127.0.0.1:50051:50051"]
    secrets: [admin, follow]
    volumes: ["hub:/var/lib/fitstore"]
    stop_grace_period: 30s
    restart: unless-stopped
  follower:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: ["serve", "--listen=0.0.0.0:50051", "--plaintext", "--serve-tokens=/run/secrets/serve", "--follow=hub:50051", "--token-file=/run/secrets/follow", "--retain-size=1GiB"]
    ports: ["127.0.0.1:50052:50051"]
    secrets: [follow, serve]
    volumes: ["follower:/var/lib/fitstore"]
    depends_on: {hub: {condition: service_healthy}}
    stop_grace_period: 30s
    restart: unless-stopped
secrets:
  admin: {file: secrets/admin}
  follow: {file: secrets/follow}
  serve: {file: secrets/serve}
volumes:
  hub: {}
  follower: {}
