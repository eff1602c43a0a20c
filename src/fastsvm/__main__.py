from fastsvm._cli import main

raise SystemExit(main())
