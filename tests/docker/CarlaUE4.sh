# Like the real launcher, this stays the server's parent.
python -m tests.carla_world.standin --host 0.0.0.0 $STANDIN_OPTIONS
