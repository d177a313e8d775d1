from neuri.cli.app import main

main()
