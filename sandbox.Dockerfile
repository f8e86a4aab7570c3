# The default sandbox: docker build -f sandbox.Dockerfile -t sark-sandbox .
# Node's image brings git, curl, Python, make and a C compiler. To add tools, build FROM this one.
ARG NODE_IMAGE=node:22-bookworm
FROM ${NODE_IMAGE}

RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl git jq less procps ripgrep \
 && rm -rf /var/lib/apt/lists/*

# Both agents, at the versions that sark's tests run.
COPY tools/agents/package.json tools/agents/package-lock.json /opt/agents/
RUN cd /opt/agents \
 && npm ci --no-audit --no-fund \
 && npm cache clean --force \
 && ln -s /opt/agents/node_modules/.bin/claude /opt/agents/node_modules/.bin/codex /usr/local/bin/

# Only the home and work folders last, so that is where an agent's own installs go.
ENV NPM_CONFIG_PREFIX=/home/agent/.local PATH=$PATH:/home/agent/.local/bin
