# Runs beside a TomoriBot that is in Docker. See docs/deploying.md.
services:
  conditioning-admin:
    build: .
    restart: unless-stopped
    env_file: .env
    environment:
      DATA_DIR: /data
      BASE_URL: ${BASE_URL:-http://localhost:8000}
      BOT_DATABASE_URL: ${BOT_DATABASE_URL:?Set BOT_DATABASE_URL in .env}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - data:/data
    networks:
      - default
      - bot

networks:
  bot:
    external: true
    name: ${BOT_NETWORK:?Set BOT_NETWORK in .env to the one in docker network ls that ends in tomori-network}

volumes:
  data:
