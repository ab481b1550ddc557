release: warpwatch migrate
web: HOST=0.0.0.0 warpwatch serve
