from neuri.cli.main import main

main()
