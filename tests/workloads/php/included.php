<?php

eval('\Shop\Orders\iterate($wait);');
