FROM standin/debian
COPY go /usr/local/go
COPY proxy /proxy
COPY cache /root/.cache/go-build
ENV PATH=/usr/local/go/bin:$PATH GOPROXY=file:///proxy GOTOOLCHAIN=local
