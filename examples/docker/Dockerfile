# An image that holds one file: a model with its weights. From the top of the repository:
#
#     docker build -f examples/docker/Dockerfile -t model .
#     docker run --rm model generate "Once upon a time"
FROM debian:12-slim AS build
WORKDIR /moecc
COPY examples/setup.sh examples/
RUN examples/setup.sh build
COPY . .
RUN cmake -S . -B /build -G Ninja -DBUILD_TESTING=OFF && cmake --build /build
ARG MODEL=examples/tiny-moe
RUN /build/moecc "$MODEL" --quant q8 --embed -o /model

FROM scratch
COPY --from=build /model /model
USER 65534:65534
ENTRYPOINT ["/model"]
