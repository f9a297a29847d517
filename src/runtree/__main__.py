from runtree.cli.main import main

main()
