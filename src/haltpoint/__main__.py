from haltpoint.cli.entry import main

main()
