FROM standin/debian
COPY npm /opt/npm
COPY cache /root/.npm
ENV PATH=/opt/npm/node_modules/.bin:$PATH npm_config_offline=true
