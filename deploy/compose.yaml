# Profiles the whole host, and serves the page on its loopback. docs/serve.md explains each setting.
#
#     docker compose -f deploy/compose.yaml up -d
#     docker compose -f deploy/compose.yaml logs    # shows the page's address
name: symtool
services:
  symtool:
    image: ${SYMTOOL_IMAGE:-symtool:latest}
    command: [serve, -a]
    restart: unless-stopped
    pid: host
    cgroup: host
    uts: host
    network_mode: host
    read_only: true
    cap_drop: [ALL]
    cap_add: [BPF, PERFMON, SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG, SYS_NICE]
    security_opt: [apparmor=unconfined, label=disable, no-new-privileges=true]
    ulimits: {memlock: -1}
    volumes:
      - /var/lib/symtool:/var/lib/symtool
      - cache:/var/cache/symtool
volumes:
  cache:
