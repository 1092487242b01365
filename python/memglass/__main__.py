from memglass.cli import main

main(prog_name="memglass")
